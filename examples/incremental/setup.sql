create table orders as
select n as id, timestamptz '2025-01-01 00:00Z' + (n - 1) * interval '1 minute' as placed_at from generate_series(1, 360) n;
create table customers as select n as id, 'customer ' || n as name, n as revision from generate_series(1, 20) n;

create table watermarks (table_name text primary key, version_column text not null, loaded_up_to bigint not null);
insert into watermarks values ('orders', 'id', 0), ('customers', 'revision', 0);
