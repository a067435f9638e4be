select * from t
select distinct a x, now(), curdate(), current_user(), user(), database(), utc_timestamp(), unix_timestamp(), curtime(), sysdate(), null, 'lit', 1 from t
select t.a, count(*) n, count(distinct u.b) m, avg(u.a) v, group_concat(distinct u.s order by u.s desc separator '-') g, group_concat(u.s) h, std(u.a) sd, variance(u.a) va from t join u on t.a = u.a and t.b > 1 where t.s = 'x' group by t.a having n > 1 and sum(u.a) > 2 order by n desc, 1 limit 2, 3
select a, b from t where a in (select a from u) and not exists (select 1 from u where u.b = t.b) and b not in (select b from u) and exists (select * from u) and a > all (select a from u) and a = any (select b from u)
select a from t union select b from u union all (select a from u limit 1) order by a
select x.a, (select max(b) from u where u.a = x.a) m from (select a from t where b) x left join u using (a) right join t on t.b = u.b
select t.a from t, u, t t2 cross join u u2 where t.a = u.a
select t.a from t natural join u straight_join u u2
select a + 1 k, sum(b) from t group by k with rollup
select a + 1 as k from t group by a + 1 order by k
select a from t use index (i) where a = 1 with check option
select a, count(*) from t group by 1 order by 2
select a from v1 where a
select u.a, f(t.a) r from t join u on true
SELECT table_name AS n FROM information_schema.tables WHERE table_rows > 0
SELECT c.column_name AS n FROM information_schema.columns c JOIN information_schema.TABLES ON TABLES.table_name = c.table_name
