package ddl

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestForeignKeyColumns(t *testing.T) {
	for text, want := range map[string][][]string{
		"CREATE TABLE t (a INT, FOREIGN KEY (a) REFERENCES p (id))":                                              {{"a"}},
		"ALTER TABLE t ADD CONSTRAINT c foreign key k (`a b`, c) REFERENCES p (x, y)":                            {{"a b", "c"}},
		"ALTER TABLE t ADD FOREIGN KEY IF NOT EXISTS (a) REFERENCES p (x), ADD FOREIGN KEY (b) REFERENCES q (x)": {{"a"}, {"b"}},
		"ALTER TABLE t DROP FOREIGN KEY k, ADD FOREIGN KEY (a) REFERENCES p (x)":                                 {{"a"}},
		"ALTER TABLE t DROP FOREIGN KEY k":                                                                       nil,
		"ALTER TABLE t COMMENT 'FOREIGN KEY (a) REFERENCES p (x)'":                                               nil,
		"ALTER TABLE t ADD FOREIGN KEY (":                                                                        nil,
	} {
		assert.Equal(t, want, Parse(text, "shop", Dialect{}).ForeignKeyColumns(), text)
	}
}
