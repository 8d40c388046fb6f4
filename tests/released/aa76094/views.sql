CREATE TEMP VIEW orders AS SELECT * FROM main.sales;
CREATE TEMP VIEW product_stats AS SELECT * FROM analytics.hits;
