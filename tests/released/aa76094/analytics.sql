CREATE TABLE hits (product_id, time, views, cart_adds);
INSERT INTO hits VALUES (1, '2026-03-18 09:00:00', 40, 4);
