package replicator_test

import "strings"

const (
	archive     = "skip @a.t delete truncate drop"
	partitioned = `CREATE TABLE t (id INT PRIMARY KEY) PARTITION BY RANGE (id) (PARTITION p0 VALUES LESS THAN (2), PARTITION p1 VALUES LESS THAN (3),
		PARTITION p2 VALUES LESS THAN (9)); INSERT INTO t VALUES (1), (2), (3); `
)

var filterCases = map[string]ruleCase{
	"an archive keeps its partitions": {
		rules: archive, onBoth: partitioned,
		history: "ALTER TABLE t TRUNCATE PARTITION p1; ALTER TABLE t DROP PARTITION p0; INSERT INTO t VALUES (4)",
		want:    "a a.t=1,2,3,4",
	},
	"a filter leaves out only what it lists": {
		rules: "skip @a.t drop", onBoth: partitioned,
		history: "ALTER TABLE t TRUNCATE PARTITION p1; ALTER TABLE t DROP PARTITION p0",
		want:    "a a.t=1,3",
	},
	"an archive's partition is exchanged": {
		rules: archive, onBoth: partitioned + tableWith("u"),
		history: "ALTER TABLE t EXCHANGE PARTITION p0 WITH TABLE u",
		stop:    "that filter no longer holds", want: "a a.t=1,2,3 a.u=",
	},
	"an archive's partition becomes a table": {
		onlyMariaDB: true, rules: archive, onBoth: partitioned,
		history: "ALTER TABLE t CONVERT PARTITION p0 TO TABLE u",
		stop:    "that filter no longer holds", want: "a a.t=1,2,3",
	},
	"an archive is rotated out of its filter": {
		rules: archive, onBoth: tableWith("t", 1) + tableWith("fresh"),
		history: "RENAME TABLE t TO stale, fresh TO t; DROP TABLE stale",
		stop:    "that filter no longer holds", want: "a a.fresh= a.t=1",
	},
	"an archive is rotated within its filter": {
		rules: "skip @a.* drop", onBoth: tableWith("t", 1) + tableWith("fresh"),
		history: "RENAME TABLE t TO stale, fresh TO t; DROP TABLE stale; INSERT INTO t VALUES (2)",
		want:    "a a.stale=1 a.t=2",
	},
	"an archive is replaced": {
		onlyMariaDB: true, rules: archive, onBoth: tableWith("t", 1),
		history: "CREATE OR REPLACE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (2)",
		want:    "a a.t=1,2",
	},
	"an archive loses its engine": {
		rules: archive, onBoth: tableWith("t", 1),
		history: "SET sql_mode = ''; ALTER TABLE t ENGINE = BLACKHOLE",
		stop:    "remove rows that a filter has kept", want: "a a.t=1",
	},
	"an archive is dropped and made anew, with its trigger": {
		rules: archive, onBoth: tableWith("t", 1) + "CREATE TRIGGER g AFTER INSERT ON t FOR EACH ROW DO 1",
		history: "DROP TABLE t; " + tableWith("t", 2) + "CREATE TRIGGER g AFTER INSERT ON t FOR EACH ROW DO 2",
		want:    "a a.g(trigger) a.t=1,2",
	},
	"an archive's database is dropped": {
		rules: archive, onBoth: tableWith("t", 1) + tableWith("u", 2),
		history: "DROP DATABASE @a",
		want:    "a a.t=1",
	},
	"a kept row has the key of a minimal image": {
		rules: "skip @a.t delete", onSource: "CREATE TABLE t (n INT, id INT PRIMARY KEY)", onTarget: "CREATE TABLE t (n INT, id INT NOT NULL)",
		history: "SET binlog_row_image = MINIMAL; INSERT INTO t VALUES (1, 7); DELETE FROM t; INSERT INTO t VALUES (2, 7); UPDATE t SET n = 3",
		stop:    "another row could match", want: "a a.t=1,2",
	},
}

// onlineChange is what pt-online-schema-change logs for an ALTER of t.
func onlineChange(alter string) string {
	return "CREATE TABLE _t_new LIKE t; ALTER TABLE _t_new " + alter + "; INSERT INTO _t_new (id) SELECT id FROM t; " +
		"RENAME TABLE t TO _t_old, _t_new TO t; DROP TABLE _t_old; "
}

var onlineChangeCases = map[string]ruleCase{
	"kept rows follow online changes": {
		rules: "skip @a.* delete truncate drop", onBoth: tableWith("t", 1, 2, 3),
		history: "DELETE FROM t WHERE id < 3; " + onlineChange("ADD c INT") + onlineChange("ADD d INT") + "INSERT INTO t VALUES (4, 0, 0)",
		want:    "a a.t=1,2,3,4",
	},
	"kept rows follow gh-ost": {
		rules: archive + "; route @a.t @a.u", onSource: tableWith("t", 1, 2), onTarget: tableWith("u", 1, 2),
		history: "DELETE FROM t WHERE id = 1; " + tableWith("_t_ghc", 9) + "CREATE TABLE _t_gho LIKE t; ALTER TABLE _t_gho ADD c INT; INSERT INTO _t_gho (id) SELECT id FROM t; " +
			tableWith("_t_del") + "DROP TABLE _t_del; RENAME TABLE t TO _t_del, _t_gho TO t; DROP TABLE _t_ghc, _t_del",
		want: "a a.u=1,2",
	},
	"an online change renames a kept column": {
		rules: archive, onBoth: "CREATE TABLE t (id INT PRIMARY KEY, b INT); INSERT INTO t VALUES (1, 1), (2, 2)",
		history: "DELETE FROM t WHERE id = 1; " + onlineChange("CHANGE b c INT") + "INSERT INTO t (id, c) VALUES (3, 3)",
		stop:    "may have been renamed", want: "a a._t_new=2 a.t=1,2",
		afterSkip: "ALTER TABLE t CHANGE b c INT; DROP TABLE _t_new", wantAfterSkip: "a a.t=1,2,3",
	},
	"an online change under a filter of inserts": {
		rules: "skip @a.t insert", onBoth: tableWith("t", 1),
		history: "INSERT INTO t VALUES (2); " + onlineChange("ADD c INT"),
		want:    "a a.t=1",
	},
	"an online change under a filter of updates": {
		rules: "skip @a.t update", onBoth: "CREATE TABLE t (n INT, id INT PRIMARY KEY); INSERT INTO t VALUES (10, 1), (20, 2)",
		history: "UPDATE t SET n = 11 WHERE id = 1; UPDATE t SET n = 21, id = 3 WHERE id = 2; INSERT INTO t VALUES (40, 4); " +
			ghostChange("t", "ADD c INT", "n, id"),
		want: "a a.t=10,20,40",
	},
	"an online change would round a value that a filter of updates has kept": {
		rules: "skip @a.t update", onBoth: "CREATE TABLE t (n DECIMAL(9,3), id INT PRIMARY KEY); INSERT INTO t VALUES (1.234, 1)",
		history: "UPDATE t SET n = 2; " + onlineChange("MODIFY n DECIMAL(9,1)"),
		stop:    "would change some of their values", want: "a a._t_new= a.t=1.234",
	},
	"an online change whose copy is under the filter of inserts": {
		rules: "skip @a.* insert", onBoth: tableWith("t", 1),
		history: onlineChange("ADD c INT"),
		stop:    "replaces a filtered table", want: "a a._t_new= a.t=1",
	},
	"an online change would compute a kept row's day in another zone": {
		rules: archive, onBoth: "CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMP NULL, day DATE AS (DATE(at)) STORED); INSERT INTO t (id) VALUES (1)",
		history: "DELETE FROM t; " + onlineChange("ADD c INT"),
		stop:    "depend on the session", want: "a a._t_new= a.t=1",
	},
	"an online change drops a filtered table": {
		rules: "skip @a.t delete", onBoth: tableWith("t", 1),
		history: "DELETE FROM t; CREATE TABLE _t_new LIKE t; DROP TABLE t; RENAME TABLE _t_new TO t",
		stop:    "replaces a filtered table", want: "a a._t_new= a.t=1",
	},
	"an online change of an excluded table": {
		rules: "exclude @a.t", onSource: tableWith("t", 1),
		history: onlineChange("ADD c INT"),
		want:    "a",
	},
	"ordinary tables with a tool's names": {
		rules: "route @b*.* @c.*; exclude @a.x; skip @a.y insert", onTarget: "CREATE DATABASE @c",
		history: "CREATE DATABASE @b; " + tableWith("@b._price_old", 1) + tableWith("@b._price_new", 2) + tableWith("_x_old", 3) + tableWith("_y_old", 4),
		want:    "a a._x_old=3 a._y_old=4 c c._price_new=2 c._price_old=1",
	},
}

const (
	twoShards   = "route @a.* @c.*; route @b.* @c.*"
	shardTables = "CREATE DATABASE @b; CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE @b.t LIKE t; INSERT INTO t VALUES (1); INSERT INTO @b.t VALUES (2); "
)

var mergeCases = map[string]ruleCase{
	"a table is truncated beside the one that it is routed to": {
		rules: "route @a.u @a.t", onSource: tableWith("t", 1) + tableWith("u", 2), onTarget: tableWith("t", 1, 2),
		history: "TRUNCATE u",
		stop:    "merge into @a.t", want: "a a.t=1,2",
	},
	"a table that another is routed to is dropped": {
		rules:   "route @a.u @a.t",
		history: tableWith("t", 1) + tableWith("u", 2) + "DROP TABLE t",
		stop:    "merge into @a.t", want: "a a.t=1,2",
	},
	"a column is dropped beside the table that it is routed to": {
		rules: "route @a.u @a.t", onBoth: "CREATE TABLE t (c INT, id INT PRIMARY KEY); INSERT INTO t VALUES (7, 1)", onSource: "CREATE TABLE u LIKE t",
		history: "ALTER TABLE u DROP c; INSERT INTO u VALUES (2)",
		want:    "a a.t=7",
	},
	"the other table was dropped in the backlog": {
		rules: "route @a.u @a.t", onSource: tableWith("t", 1) + tableWith("u", 2), onTarget: tableWith("t", 1, 2),
		backlog: "TRUNCATE u; DROP TABLE t",
		stop:    "merge into @a.t", want: "a a.t=1,2",
	},
	"a routed table is alone": {
		rules: "route @a.u @a.t", onSource: tableWith("u", 2), onTarget: tableWith("t", 2),
		history: "TRUNCATE u; INSERT INTO u VALUES (3); ALTER TABLE u ADD c INT; RENAME TABLE u TO t; INSERT INTO t VALUES (4, 4)",
		want:    "a a.t=3,4",
	},
	"both tables go with their database": {
		rules: "route @a.u @a.t", onSource: tableWith("t", 1) + tableWith("u", 2), onTarget: tableWith("t", 1, 2),
		history: "DROP DATABASE @a",
	},
	"a shard's database is dropped": {
		rules: twoShards, onTarget: "CREATE DATABASE @c",
		history: shardTables + "DROP DATABASE @b; INSERT INTO t VALUES (3)",
		stop:    "merge into @c.t", want: "a c c.t=1,2",
		afterSkip: "DELETE FROM @c.t WHERE id = 2", wantAfterSkip: "a c c.t=1,3",
	},
	"a filter keeps a dropped shard's rows": {
		rules: twoShards + "; skip @b.* drop", onTarget: "CREATE DATABASE @c",
		history: shardTables + "DROP DATABASE @b",
		want:    "a c c.t=1,2",
	},
	"a shard's partition is truncated": {
		rules: "route @a.t* @a.t", onBoth: partitioned,
		history: "ALTER TABLE t TRUNCATE PARTITION p0",
		stop:    "merge into @a.t", want: "a a.t=1,2,3",
	},
	"shards share a key in minimal images": {
		rules: "route @a.s? @a.t", onSource: "CREATE TABLE s1 (n INT, id INT PRIMARY KEY); CREATE TABLE s2 LIKE s1", onTarget: "CREATE TABLE t (n INT, id INT NOT NULL)",
		history: "SET binlog_row_image = MINIMAL; INSERT INTO s1 VALUES (1, 7); INSERT INTO s2 VALUES (2, 7); UPDATE s2 SET n = 3",
		stop:    "another row could match", want: "a a.t=1,2",
	},
}

var ownershipCases = map[string]ruleCase{
	"a routed database is dropped": {
		rules: "route @a.* @b.*", onBoth: "CREATE DATABASE @b; " + tableWith("@b.live", 1),
		onSource: tableWith("t", 2), onTarget: tableWith("@b.t", 2) + tableWith("@b.mine", 3) + "CREATE VIEW @b.v AS SELECT 1; CREATE PROCEDURE @b.p() DO 1",
		history: tableWith("u", 4) + "DROP DATABASE @a; INSERT INTO @b.live VALUES (5); TRUNCATE @b.live; INSERT INTO @b.live VALUES (6)",
		want:    "a b b.live=6 b.mine=3 b.p() b.v(view)",
	},
	"the database that a route leads to is dropped": {
		rules: "route @a.* @b.*", onBoth: "CREATE DATABASE @b; " + tableWith("@b.live", 1),
		history: tableWith("u", 4) + "DROP DATABASE @b; INSERT INTO u VALUES (5)",
		want:    "a b b.u=4,5",
	},
	"a routed database goes whole": {
		rules:   "route @b.* @c.*",
		history: "CREATE DATABASE @b; " + tableWith("@b.t", 1) + "DROP DATABASE @b",
		want:    "a",
	},
	"a routed database was dropped in the backlog": {
		rules: "route @a.* @b.*", onSource: tableWith("t", 1), onTarget: "CREATE DATABASE @b; " + tableWith("@b.t", 1) + tableWith("@b.mine", 2),
		backlog: "DROP DATABASE @a",
		stop:    "or is the target's own", want: "a b b.mine=2 b.t=1",
		afterSkip: "DROP TABLE @b.t", wantAfterSkip: "a b b.mine=2",
	},
	"a table that is routed elsewhere goes with its database": {
		rules: "route @a.t @b.u", onTarget: "CREATE DATABASE @b; " + tableWith("@b.mine", 2),
		history: tableWith("t", 1) + "DROP DATABASE @a",
		want:    "b b.mine=2",
	},
	"the source drops what it never had": {
		rules: "include @a.*", onTarget: tableWith("mine", 1) + "CREATE VIEW v AS SELECT 1; CREATE PROCEDURE p() DO 1; CREATE TRIGGER g AFTER INSERT ON mine FOR EACH ROW DO 1",
		history: "DROP TABLE IF EXISTS mine; DROP VIEW IF EXISTS v; DROP PROCEDURE IF EXISTS p; DROP TRIGGER IF EXISTS g; DROP DATABASE @a",
		want:    "a a.g(trigger) a.mine=1 a.p() a.v(view)",
	},
	"the source replaces what it never had": {
		onlyMariaDB: true, rules: "include @a.*", onTarget: tableWith("mine", 1),
		history: "CREATE OR REPLACE TABLE mine (id INT)",
		stop:    "the target's own", want: "a a.mine=1",
	},
	"a trigger of an excluded table is dropped": {
		rules: "exclude @a.x", onBoth: tableWith("x") + tableWith("t") + "CREATE TRIGGER g AFTER INSERT ON x FOR EACH ROW DO 1",
		onTarget: "CREATE TRIGGER h AFTER INSERT ON t FOR EACH ROW DO 1",
		history:  "DROP TRIGGER g; CREATE TRIGGER h AFTER INSERT ON x FOR EACH ROW DO 1; DROP TRIGGER h",
		want:     "a a.g(trigger) a.h(trigger) a.t= a.x=",
	},
	"a swap passes through a name that is left out": {
		rules: "include @a.t @a.u", onBoth: tableWith("t", 1) + tableWith("u", 2),
		history: "RENAME TABLE t TO x, u TO t, x TO u",
		want:    "a a.t=2 a.u=1",
	},
}

const programs = "CREATE VIEW v AS SELECT 1; CREATE PROCEDURE p() DO 1; CREATE FUNCTION F() RETURNS INT DETERMINISTIC RETURN 1; CREATE EVENT e ON SCHEDULE EVERY 1 DAY DO DO 1; "

var programCases = map[string]ruleCase{
	"programs go with a database that stays": {
		rules: "exclude @a.x", onBoth: tableWith("x", 1) + programs,
		history: "DROP DATABASE @a",
		want:    "a a.x=1",
	},
	"programs are made anew in a database that stayed": {
		rules: "exclude @a.x", onBoth: tableWith("x", 1) + programs,
		backlog: "DROP DATABASE @a; CREATE DATABASE @a CHARSET latin1; USE @a; " + programs + "CREATE TABLE t (s CHAR(1)); INSERT INTO t VALUES ('s')",
		want:    "a a.F() a.e(event) a.p() a.t=s a.v(view) a.x=1",
	},
	"sequences in a routed database": {
		onlyMariaDB: true, rules: "route @b.* @c.*", onTarget: "CREATE DATABASE @c",
		history: `CREATE DATABASE @b; USE @b; CREATE SEQUENCE q; CREATE TABLE t (id INT DEFAULT NEXTVAL(q), n INT DEFAULT (NEXT VALUE FOR @b.q));
			CREATE TABLE @a.u (id INT); ALTER TABLE @a.u ALTER id SET DEFAULT (NEXTVAL(q)); INSERT INTO t VALUES ()`,
		want: "a a.u= c c.q=1001 c.t=1",
	},
	"views in a routed database": {
		rules: "route @a.* @b.*", onSource: "CREATE VIEW early AS SELECT 1", onTarget: "CREATE DATABASE @b",
		history: tableWith("t", 1) + "CREATE VIEW v AS SELECT * FROM t; RENAME TABLE v TO w, t TO u, early TO late; ALTER VIEW w AS SELECT 2; DROP VIEW w",
		want:    "a b b.u=1",
	},
	"views over tables that are routed or left out": {
		rules: "route @a.r @a.s; exclude @a.x",
		history: tableWith("t") + tableWith("r") + tableWith("x") + `CREATE VIEW on_t AS SELECT id FROM t WHERE id IN (SELECT 1 FROM information_schema.tables);
			CREATE VIEW on_r AS SELECT t.id FROM t JOIN r USING (id); CREATE VIEW on_x AS SELECT (SELECT MAX(id) FROM x) m; CREATE VIEW on_view AS SELECT * FROM on_x;
			RENAME TABLE on_r TO renamed; CREATE VIEW leaves AS SELECT * FROM t; ALTER VIEW leaves AS SELECT * FROM x;
			CREATE VIEW arrives AS SELECT * FROM x; ALTER VIEW arrives AS SELECT * FROM t; DROP VIEW on_view`,
		want: "a a.arrives(view) a.on_t(view) a.s= a.t=",
	},
	"a view is created or replaced": {
		rules:   "exclude @a.x",
		history: "CREATE OR REPLACE VIEW v AS SELECT 1; CREATE OR REPLACE VIEW v AS SELECT 2; ALTER VIEW v AS SELECT 3",
		want:    "a a.v(view)",
	},
	"each kind of object is created or replaced": {
		onlyMariaDB: true, rules: "route @a.r @a.s",
		history: strings.Repeat(`CREATE OR REPLACE DATABASE @b; CREATE OR REPLACE TABLE t (id INT); CREATE OR REPLACE TABLE r SELECT 1 AS id;
			CREATE OR REPLACE SEQUENCE q; CREATE OR REPLACE INDEX i ON r (id); CREATE OR REPLACE PROCEDURE p() DO 1;
			CREATE OR REPLACE EVENT e ON SCHEDULE EVERY 1 DAY DO DO 1; CREATE OR REPLACE TRIGGER g AFTER INSERT ON t FOR EACH ROW DO 1; `, 2),
		want: "a a.e(event) a.g(trigger) a.p() a.q=1 a.s=1 a.t= b",
	},
	"an event is renamed out of the rules": {
		rules: "include @a.*", onBoth: "CREATE DATABASE @b; CREATE EVENT e ON SCHEDULE EVERY 1 DAY DO DO 1",
		history: "ALTER EVENT e RENAME TO @b.e",
		stop:    "only one of them", want: "a a.e(event) b",
	},
}

const (
	logStatements = "SET SESSION binlog_format = STATEMENT; "
	feedsT        = "CREATE TRIGGER g AFTER INSERT ON x FOR EACH ROW INSERT INTO t VALUES (NEW.id); "
)

var statementFormatCases = map[string]ruleCase{
	"a statement changes only an excluded table": {
		rules: "exclude @a.x", onBoth: tableWith("t", 1), onSource: tableWith("x"),
		history: logStatements + "REPLACE INTO x (id) SELECT COALESCE(MAX(id), 0) FROM t FORCE INDEX (PRIMARY); UPDATE x SET id = 2; DELETE FROM x",
		want:    "a a.t=1",
	},
	"a statement fires a trigger": {
		rules: "exclude @a.x", onBoth: tableWith("t"), onSource: tableWith("x") + feedsT,
		history: logStatements + "INSERT INTO x VALUES (1)",
		stop:    "@a.x has a trigger", want: "a a.t=",
	},
	"a statement fires a trigger that is new and gone": {
		rules: "exclude @a.x*", onBoth: tableWith("t"),
		backlog: tableWith("x") + feedsT + "RENAME TABLE x TO x2; " + logStatements + "INSERT INTO x2 VALUES (1); DROP TABLE x2",
		stop:    "@a.x2 has a trigger", want: "a a.t=",
	},
	"a statement fires a trigger that the backlog drops": {
		rules: "exclude @a.x", onBoth: tableWith("t"), onSource: tableWith("x") + feedsT,
		backlog: logStatements + "INSERT INTO x VALUES (1); DROP TRIGGER g",
		stop:    "later DDL hides", want: "a a.t=",
	},
	"a statement writes through a view": {
		rules: "include @a.t", onBoth: tableWith("t"), onSource: "CREATE VIEW v AS SELECT * FROM t",
		history: logStatements + "INSERT INTO v VALUES (1)",
		stop:    "@a.v is a view", want: "a a.t=",
	},
	"a statement calls a function": {
		rules: "include @a.t", onBoth: tableWith("t"),
		onSource: tableWith("x") + "CREATE FUNCTION f() RETURNS INT DETERMINISTIC BEGIN INSERT INTO t VALUES (1); RETURN 1; END",
		history:  logStatements + "INSERT INTO x VALUES (f())",
		stop:     "stored function", want: "a a.t=",
	},
	"a temporary table hides a real one": {
		onBoth: tableWith("t", 1) + tableWith("u", 2),
		history: logStatements + `CREATE TEMPORARY TABLE t (n INT, id INT); INSERT INTO t VALUES (7, 7); TRUNCATE t; ALTER TABLE t DROP id; CREATE INDEX i ON t (n);
			ALTER TABLE t RENAME u; TRUNCATE u; DROP TABLE u; SET SESSION binlog_format = ROW; INSERT INTO t VALUES (3)`,
		want: "a a.t=1,3 a.u=2",
	},
	"a temporary table is the model of a real one": {
		onBoth:  tableWith("t", 1),
		history: logStatements + "CREATE TEMPORARY TABLE t (other INT); CREATE TABLE u LIKE t",
		stop:    "definition of a temporary table", want: "a a.t=1",
	},
	"a temporary table is renamed": {
		onlyMariaDB: true, onBoth: tableWith("t", 1),
		history: logStatements + "CREATE TEMPORARY TABLE t (n INT); RENAME TABLE t TO u; TRUNCATE u; TRUNCATE t",
		want:    "a a.t=",
	},
	"a temporary table is renamed by a session that logs rows": {
		onlyMariaDB: true, onBoth: tableWith("t", 1),
		history: "CREATE TEMPORARY TABLE t (n INT); RENAME TABLE t TO u",
		stop:    "RENAME of a temporary table", want: "a a.t=1",
	},
	"a procedure uses a temporary table and truncates a real one": {
		onBoth:   tableWith("t", 1),
		onSource: "CREATE PROCEDURE p() BEGIN CREATE TEMPORARY TABLE x (n INT); INSERT INTO x VALUES (1); TRUNCATE t; ALTER TABLE t ADD c INT; END",
		history:  "CALL p(); INSERT INTO t VALUES (2, 2)",
		want:     "a a.t=2",
	},
}
