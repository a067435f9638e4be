package objects

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/spelling"
	"github.com/truelag/truelag/replicator/internal/target"
	"github.com/truelag/truelag/replicator/internal/verify"
)

var (
	mySQL57 = server.Info{Flavor: server.MySQL, Version: server.Version{5, 7, 20}}
	mySQL84 = server.Info{Flavor: server.MySQL, Version: server.Version{8, 4, 2}}
	mariaDB = server.Info{Flavor: server.MariaDB, Version: server.Version{10, 11, 0}}
)

// translated returns a table's text for a target that has only InnoDB, and no collations to choose from.
func translated(text string, from, to server.Info) string {
	p := &planner{Copier: Copier{SourceInfo: from, Target: &target.Server{Info: to, Transactional: map[string]bool{"InnoDB": true}}}}
	shown := &verify.Shown{Text: text, Definition: spelling.Reader{}.Table(text)}
	t := &table{Expected: &verify.Expected{Widest: shown, Sources: []*verify.Shown{shown, shown}}, tableText: parseTable(text)}
	for i := range t.columns {
		for _, d := range p.doubtsIn(t, i) {
			d.settle("", false)
		}
	}
	t.mergeIndexes()
	p.translate(t)
	plainIndexes(t.tableText, nil)
	return t.String()
}

func TestTranslatedOptions(t *testing.T) {
	const columns = "CREATE TABLE `t` (\n  `n` int\n) "
	for _, test := range []struct {
		name           string
		from, to       server.Info
		options, wants string
	}{
		{"the source's places for files are left out", mySQL84, mySQL84,
			"/*!50100 TABLESPACE `big` */ ENGINE=InnoDB ROW_FORMAT=COMPRESSED DATA DIRECTORY='/mnt/'", "ENGINE=InnoDB ROW_FORMAT=COMPRESSED"},
		{"each partition changes its engine", mySQL57, mySQL84,
			"ENGINE=MyISAM AUTO_INCREMENT=7 PACK_KEYS=1 /*!50100 PARTITION BY HASH (n) (PARTITION a INDEX DIRECTORY = '/i' ENGINE = MyISAM) */",
			"ENGINE=InnoDB AUTO_INCREMENT=7 PARTITION BY HASH (n) (PARTITION a ENGINE=InnoDB )"},
		{"another flavour gets no storage options", mariaDB, mySQL84, "ENGINE=InnoDB `PAGE_COMPRESSED`='ON' COMMENT='ROW_FORMAT=x'", "ENGINE=InnoDB COMMENT='ROW_FORMAT=x'"},
		{"encryption is never dropped", mySQL84, mariaDB, "ENGINE=InnoDB /*!80016 ENCRYPTION='Y' */", "ENGINE=InnoDB ENCRYPTION='Y'"},
	} {
		assert.Equal(t, columns+test.wants, translated(columns+test.options, test.from, test.to), test.name)
	}
}

// FuzzTable requires that no text makes the translation panic.
func FuzzTable(f *testing.F) {
	f.Add("CREATE TABLE `t` (\n `a` enum('?') CHARACTER SET utf8mb4 DEFAULT '?',\n `f` float DEFAULT -1.5,\n UNIQUE KEY `k` (`a`) USING HASH\n) ENGINE=MEMORY")
	f.Add("CREATE TABLE `t` (`j` longtext CHARACTER SET utf8mb4 COLLATE utf8mb4_bin CHECK (json_valid(`j`)), CHECK (regexp_like(`j`,_latin1'\xe9')))")
	f.Add("CREATE SEQUENCE `q` start with 1 ENGINE=Aria")
	f.Add("a b c (,`e` enum(,) CHARSET binary COMMENT '?') DIRECTORY=")
	f.Fuzz(func(t *testing.T, text string) {
		require.NotPanics(t, func() { translated(text, mariaDB, mySQL84) })
		require.NotPanics(t, func() { translated(text, mySQL84, mariaDB) })
	})
}
