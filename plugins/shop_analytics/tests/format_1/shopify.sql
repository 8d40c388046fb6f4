-- A dump of a copy that aa76094 made from made-up rows. Only the source's folder was taken out of its path.
PRAGMA application_id = 1414026051;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE order_items(
    order_id INTEGER, product_id, quantity NUMERIC, unit_price NUMERIC, unit_cost NUMERIC, amount NUMERIC);
INSERT INTO "order_items" VALUES(1,'sku apron',2,34,NULL,NULL);
INSERT INTO "order_items" VALUES(2,'sku board',1,55,NULL,NULL);
INSERT INTO "order_items" VALUES(2,'sku spoon',3,8,NULL,NULL);
INSERT INTO "order_items" VALUES(3,'sku board',2,55,NULL,NULL);
INSERT INTO "order_items" VALUES(5,'sku apron',1,34,NULL,NULL);
INSERT INTO "order_items" VALUES(6,'sku board',1,55,NULL,NULL);
INSERT INTO "order_items" VALUES(7,'sku spoon',2,8,NULL,NULL);
INSERT INTO "order_items" VALUES(8,'sku apron',1,34,NULL,NULL);
INSERT INTO "order_items" VALUES(8,'sku spoon',1,8,NULL,NULL);
CREATE TABLE orders(
    id INTEGER PRIMARY KEY, status TEXT, created_at INTEGER, paid_at INTEGER, discount NUMERIC, delivery_cost NUMERIC,
    number TEXT, bare_number TEXT, total NUMERIC, tax NUMERIC, is_refund INTEGER, is_shipped INTEGER);
INSERT INTO "orders" VALUES(1,'fulfilled',1772331000000,1772331000000,0,0,'#2101','2101',73.44,5.44,0,1);
INSERT INTO "orders" VALUES(2,'fulfilled',1772456400000,1772456400000,9,0,'#2102','2102',75.6,5.6,0,1);
INSERT INTO "orders" VALUES(3,'fulfilled',1773070200000,1773070200000,0,0,'#2103','2103',118.8,8.8,0,1);
INSERT INTO "orders" VALUES(4,'fulfilled',1773070200000,1773070200000,20,0,'#2103','2103',-20,NULL,1,NULL);
INSERT INTO "orders" VALUES(5,'refunded',1773353100000,1773353100000,0,6,'#2104','2104',42.72,2.72,0,1);
INSERT INTO "orders" VALUES(6,'voided',1773939600000,NULL,0,0,'#2105','2105',59.4,4.4,0,0);
INSERT INTO "orders" VALUES(7,'pending',1774358100000,NULL,0,6,'#2106','2106',23.28,1.28,0,0);
INSERT INTO "orders" VALUES(8,'paid',1775011200000,1775011200000,0,6,'#2107','2107',51.36,3.36,0,0);
CREATE TABLE origin(json TEXT);
INSERT INTO "origin" VALUES('{"recipe": {"sources": ["orders_export.csv"], "timezone": "America/New_York"}, "made_at": 1798877407705, "timezone": "America/New_York", "currency": "USD", "statuses": {"fulfilled": "closed", "refunded": "refunded", "voided": "void", "pending": "open", "paid": "open"}, "lacks": ["refunded items"], "gaps": [], "left_out": 0, "problems": [], "remarks": ["1 paid order(s) with no Paid at, dated by their creation (#2102)."]}');
CREATE TABLE products(id PRIMARY KEY, sku TEXT, name TEXT, category TEXT, unit TEXT, is_active INTEGER);
INSERT INTO "products" VALUES('sku apron','APRON','Linen apron','','pcs',1);
INSERT INTO "products" VALUES('sku board','BOARD','Cutting board','','pcs',1);
INSERT INTO "products" VALUES('sku spoon','SPOON','Spoon, beech','','pcs',1);
CREATE TABLE slot_categories(
            start INTEGER, category TEXT, amount NUMERIC, orders INTEGER, PRIMARY KEY (start, category)
        ) WITHOUT ROWID;
INSERT INTO "slot_categories" VALUES(1772331000000,'(no category)',68000000,1);
INSERT INTO "slot_categories" VALUES(1772456400000,'(no category)',79000000,1);
INSERT INTO "slot_categories" VALUES(1773070200000,'(no category)',110000000,1);
INSERT INTO "slot_categories" VALUES(1775011200000,'(no category)',42000000,1);
CREATE TABLE slot_totals(start INTEGER PRIMARY KEY, orders NUMERIC, revenue NUMERIC, free_orders NUMERIC, refunds NUMERIC, refunded NUMERIC, tax NUMERIC, taxed NUMERIC, untaxed_refunds NUMERIC, margin NUMERIC, discount NUMERIC, fees NUMERIC, costed_items NUMERIC, skipped_items NUMERIC, orders_with_payment NUMERIC, orders_with_several_payments NUMERIC);
INSERT INTO "slot_totals" VALUES(1772331000000,1,73440000,0,0,0,5440000,1,0,0,0,0,0,1,0,0);
INSERT INTO "slot_totals" VALUES(1772456400000,1,75600000,0,0,0,5600000,1,0,0,9000000,0,0,2,0,0);
INSERT INTO "slot_totals" VALUES(1773070200000,1,98800000,0,1,20000000,8800000,1,1,0,20000000,0,0,1,0,0);
INSERT INTO "slot_totals" VALUES(1773353100000,0,0,0,1,42720000,0,0,0,0,0,0,0,0,0,0);
INSERT INTO "slot_totals" VALUES(1775011200000,1,51360000,0,0,0,3360000,1,0,0,0,0,0,2,0,0);
CREATE INDEX orders_paid_at ON orders(paid_at);
CREATE INDEX orders_created_at ON orders(created_at);
CREATE INDEX orders_bare_number ON orders(bare_number);
CREATE INDEX orders_status ON orders(status);
CREATE INDEX order_items_order_id ON order_items(order_id);
COMMIT;
