-- A dump of a copy that aa76094 made from made-up rows. Only the source's folder was taken out of its path.
PRAGMA application_id = 1414026051;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE order_items(
    order_id INTEGER, product_id, quantity NUMERIC, unit_price NUMERIC, unit_cost NUMERIC, amount NUMERIC);
INSERT INTO "order_items" VALUES(1,'name mug',1,NULL,NULL,20);
CREATE TABLE orders(
    id INTEGER PRIMARY KEY, status TEXT, created_at INTEGER, paid_at INTEGER, discount NUMERIC, delivery_cost NUMERIC,
    number TEXT, bare_number TEXT, total NUMERIC, tax NUMERIC, is_refund INTEGER, is_shipped INTEGER);
INSERT INTO "orders" VALUES(1,'sold',1772409600000,1772409600000,2,0,'1','1',18,NULL,0,NULL);
CREATE TABLE origin(json TEXT);
INSERT INTO "origin" VALUES('{"recipe": {"sources": ["sums.csv"], "columns": {"order": "No", "date": "Day", "product": "Item", "amount": "Sum", "discount": "Off"}}, "made_at": 1798877408777, "timezone": null, "currency": null, "statuses": {"sold": "open"}, "lacks": ["quantities", "shipping", "zone"], "gaps": [], "left_out": 0, "problems": [], "remarks": ["Discounts were taken off the amounts. If they already are, don''t map discount.", "Times with no zone were taken as UTC; see --data-timezone.", "Days start at midnight UTC. If the shop''s don''t, import with --timezone."]}');
CREATE TABLE products(id PRIMARY KEY, sku TEXT, name TEXT, category TEXT, unit TEXT, is_active INTEGER);
INSERT INTO "products" VALUES('name mug','','Mug','','pcs',1);
CREATE TABLE slot_categories(
            start INTEGER, category TEXT, amount NUMERIC, orders INTEGER, PRIMARY KEY (start, category)
        ) WITHOUT ROWID;
INSERT INTO "slot_categories" VALUES(1772409600000,'(no category)',20000000,1);
CREATE TABLE slot_totals(start INTEGER PRIMARY KEY, orders NUMERIC, revenue NUMERIC, free_orders NUMERIC, refunds NUMERIC, refunded NUMERIC, tax NUMERIC, taxed NUMERIC, untaxed_refunds NUMERIC, margin NUMERIC, discount NUMERIC, fees NUMERIC, costed_items NUMERIC, skipped_items NUMERIC, orders_with_payment NUMERIC, orders_with_several_payments NUMERIC);
INSERT INTO "slot_totals" VALUES(1772409600000,1,18000000,0,0,0,0,0,0,0,2000000,0,0,1,0,0);
CREATE INDEX orders_paid_at ON orders(paid_at);
CREATE INDEX orders_created_at ON orders(created_at);
CREATE INDEX orders_bare_number ON orders(bare_number);
CREATE INDEX orders_status ON orders(status);
CREATE INDEX order_items_order_id ON order_items(order_id);
COMMIT;
