-- Microsoft's Northwind, mapped onto the tables that the shop tools read.
-- "main." reaches a table that a view of the same name hides.

CREATE TEMP VIEW products AS
SELECT p.ProductID AS id, 'NW-' || p.ProductID AS sku, p.ProductName AS name, c.CategoryName AS category,
       'pcs' AS unit, p.Discontinued = '0' AS is_active
FROM main.Products AS p LEFT JOIN main.Categories AS c USING (CategoryID);

-- Northwind gives each line a discount rate; the tools want an amount for each order.
CREATE TEMP VIEW orders AS
SELECT o.OrderID AS id,
       CASE WHEN o.ShippedDate IS NULL THEN 'processing' ELSE 'delivered' END AS status,
       o.OrderDate AS created_at, o.OrderDate AS paid_at,
       (SELECT sum(d.UnitPrice * d.Quantity * d.Discount) FROM "Order Details" AS d WHERE d.OrderID = o.OrderID)
           AS discount,
       o.Freight AS delivery_cost
FROM main.Orders AS o;

-- It has no costs, so profit is null.
CREATE TEMP VIEW order_items AS
SELECT OrderID AS order_id, ProductID AS product_id, Quantity AS quantity, UnitPrice AS unit_price, NULL AS unit_cost
FROM "Order Details";
