CREATE TABLE products (id, sku, name, category, unit, is_active);
CREATE TABLE sales (id, status, created_at, paid_at, discount, delivery_cost);
CREATE TABLE order_items (order_id, product_id, quantity, unit_price, unit_cost);
CREATE TABLE payments (order_id, status, fee);
INSERT INTO products VALUES (1, 'M1', 'Mug', 'Cups', 'pcs', 1);
INSERT INTO sales VALUES (1, 'done', '2026-03-18 10:00:00', '2026-03-18T10:05:00Z', 10, 5);
INSERT INTO sales VALUES (2, 'void', '2026-03-19', '2026-03-19', 0, 0);
INSERT INTO order_items VALUES (1, 1, 3, 50, 20), (2, 1, 1, 50, 20);
INSERT INTO payments VALUES (1, 'succeeded', 2);
