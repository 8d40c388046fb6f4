-- A dump of a copy that aa76094 made from made-up rows. Only the source's folder was taken out of its path.
PRAGMA application_id = 1414026051;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE order_items(
    order_id INTEGER, product_id, quantity NUMERIC, unit_price NUMERIC, unit_cost NUMERIC, amount NUMERIC);
INSERT INTO "order_items" VALUES(1,'name mug',2,10,NULL,NULL);
INSERT INTO "order_items" VALUES(1,'name jar',1,5,NULL,NULL);
INSERT INTO "order_items" VALUES(2,'name mug',1,10,NULL,NULL);
INSERT INTO "order_items" VALUES(3,'name jar',4,5,NULL,NULL);
INSERT INTO "order_items" VALUES(4,'name mug',-1,10,NULL,NULL);
CREATE TABLE orders(
    id INTEGER PRIMARY KEY, status TEXT, created_at INTEGER, paid_at INTEGER, discount NUMERIC, delivery_cost NUMERIC,
    number TEXT, bare_number TEXT, total NUMERIC, tax NUMERIC, is_refund INTEGER, is_shipped INTEGER);
INSERT INTO "orders" VALUES(1,'delivered',1772442000000,1772442000000,2,0,'1','1',23,NULL,0,NULL);
INSERT INTO "orders" VALUES(2,'pending',1772532000000,NULL,0,0,'2','2',10,NULL,0,NULL);
INSERT INTO "orders" VALUES(3,'gift wrapped',1772622000000,1772622000000,0,0,'3','3',20,NULL,0,NULL);
INSERT INTO "orders" VALUES(4,'delivered',1773043200000,1773043200000,0,0,'C1','c1',-10,NULL,1,NULL);
CREATE TABLE origin(json TEXT);
INSERT INTO "origin" VALUES('{"recipe": {"sources": ["sales.csv"], "columns": {"order": "No", "date": "Day", "product": "Item", "category": "Kind", "quantity": "Qty", "price": "Price", "discount": "Off", "status": "State"}, "timezone": "Europe/Berlin", "currency": "EUR"}, "made_at": 1798877406728, "timezone": "Europe/Berlin", "currency": "EUR", "statuses": {"delivered": "closed", "pending": "open", "gift wrapped": "open"}, "lacks": [], "gaps": [[1772622000000, 1773043200000]], "left_out": 1, "problems": ["1 row(s) left out for an unreadable Day (line 7)."], "remarks": ["1 status(es) are in no list, and count as sales. Put any that are not in the setting void_statuses or refunded_statuses.", "Times with no zone were taken as Europe/Berlin; see --data-timezone."]}');
CREATE TABLE products(id PRIMARY KEY, sku TEXT, name TEXT, category TEXT, unit TEXT, is_active INTEGER);
INSERT INTO "products" VALUES('name mug','','Mug','Mugs','pcs',1);
INSERT INTO "products" VALUES('name jar','','Jar','Jars','pcs',1);
CREATE TABLE slot_categories(
            start INTEGER, category TEXT, amount NUMERIC, orders INTEGER, PRIMARY KEY (start, category)
        ) WITHOUT ROWID;
INSERT INTO "slot_categories" VALUES(1772442000000,'Jars',5000000,1);
INSERT INTO "slot_categories" VALUES(1772442000000,'Mugs',20000000,1);
INSERT INTO "slot_categories" VALUES(1772622000000,'Jars',20000000,1);
INSERT INTO "slot_categories" VALUES(1773043200000,'Mugs',-10000000,0);
CREATE TABLE slot_totals(start INTEGER PRIMARY KEY, orders NUMERIC, revenue NUMERIC, free_orders NUMERIC, refunds NUMERIC, refunded NUMERIC, tax NUMERIC, taxed NUMERIC, untaxed_refunds NUMERIC, margin NUMERIC, discount NUMERIC, fees NUMERIC, costed_items NUMERIC, skipped_items NUMERIC, orders_with_payment NUMERIC, orders_with_several_payments NUMERIC);
INSERT INTO "slot_totals" VALUES(1772442000000,1,23000000,0,0,0,0,0,0,0,2000000,0,0,2,0,0);
INSERT INTO "slot_totals" VALUES(1772622000000,1,20000000,0,0,0,0,0,0,0,0,0,0,1,0,0);
INSERT INTO "slot_totals" VALUES(1773043200000,0,-10000000,0,1,10000000,0,0,1,0,0,0,0,1,0,0);
CREATE INDEX orders_paid_at ON orders(paid_at);
CREATE INDEX orders_created_at ON orders(created_at);
CREATE INDEX orders_bare_number ON orders(bare_number);
CREATE INDEX orders_status ON orders(status);
CREATE INDEX order_items_order_id ON order_items(order_id);
COMMIT;
