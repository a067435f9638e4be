package ddlexec

import (
	"slices"

	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/schema"
)

// fixShardCharset does not advise a skip: the shards' rows would then come in two character sets, and the merged table takes one.
const fixShardCharset = "finish the change on every shard, load the merged table anew, and reset the pipeline to the position of that data"

// convertCharset handles CONVERT TO CHARACTER SET. The merged table is converted with the first shard.
// That is possible only if the other shards' rows can then be written in the new character set.
func (m *merger) convertCharset(c ddl.Clause) {
	own := m.after[m.shard]
	isNeeded := false
	for _, old := range slices.Clone(own.Columns) {
		if old.Charset == "" {
			continue
		}
		wanted, tried := m.noteType(old.Name)
		if !tried {
			return
		}
		if !old.Fits(wanted.Type) {
			m.stopf(fixShardCharset, "truelag cannot convert the values of column %s from %s to %s", old.Name, old.Charset, wanted.Charset)
		}
		m.checkOthersConvert(wanted.Charset)
		existing, _ := m.existing.get(old.Target)
		isNeeded = isNeeded || existing.collation != wanted.collation
	}
	if isNeeded {
		m.clauses = append(m.clauses, c.Text)
	}
}

// checkOthersConvert stops unless the text of every other shard can be written in a character set.
func (m *merger) checkOthersConvert(charset string) {
	character := func(charset string) schema.Type { return schema.Type{Full: "char(1)", Charset: charset} }
	for _, other := range m.others() {
		for _, column := range other.Columns {
			if column.Charset != "" && !character(column.Charset).Fits(character(charset)) {
				m.stopf(fixShardCharset, "truelag cannot convert another shard's column %s from %s to %s", column.Name, column.Charset, charset)
			}
		}
	}
}
