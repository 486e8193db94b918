-- For PostgreSQL, which stands in for SQL Server. It lacks that one's year().
CREATE FUNCTION year(timestamp) RETURNS integer IMMUTABLE LANGUAGE sql RETURN extract(year FROM $1);

CREATE SCHEMA Sales;
CREATE TABLE Sales.SalesOrderDetail (
    SalesOrderDetailID integer PRIMARY KEY,
    LineTotal numeric(12, 2) NOT NULL,
    ModifiedDate timestamp
);

-- Later years have more rows, and one row in a hundred has no date.
INSERT INTO Sales.SalesOrderDetail
SELECT n, n % 1000 / 4.0, CASE WHEN n % 100 > 0 THEN timestamp '2011-01-01' + sqrt(n) * interval '20 days' END
FROM generate_series(1, 50000) AS n;
