CREATE TABLE orders (order_id integer PRIMARY KEY, customer_id integer, total numeric(12, 2), status text);

INSERT INTO orders
SELECT n, nullif(n % 997, 0), n % 5000 / 4.0, CASE WHEN n % 3 = 0 THEN 'open' ELSE 'shipped' END
FROM generate_series(1, 30000) AS n;
