package inventory

import (
	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/rules"
)

// storedStatement is a statement in the form that truelag.objects keeps. Its text is bytes, since it need not be UTF-8.
type storedStatement struct {
	Text     []byte         `json:"text"`
	Database string         `json:"database"`
	Session  binlog.Session `json:"session"`
}

// NoteAlter keeps an ALTER of the copy that an online schema change has made. At the cut-over, only that shows what the change is.
func (inv *Inventory) NoteAlter(logged *binlog.Statement, s *ddl.Statement) {
	clauses := s.Alteration().Clauses
	if len(clauses) == 0 || !rules.IsCopy(s.Refs[0].Name) {
		return
	}
	if len(clauses) == 1 && clauses[0].Kind == ddl.TableOption && clauses[0].Name == "AUTO_INCREMENT" {
		return // gh-ost gives the copy the table's counter.
	}
	o := ddl.Object{Type: ddl.TableObject, Name: s.Refs[0].Name}
	e, _ := inv.get(o)
	if e.Created {
		e.Alters = append(e.Alters, storedStatement{Text: []byte(logged.Text), Database: logged.Database, Session: logged.Session})
		inv.put(o, e)
	}
}

// Alters returns every ALTER of an online schema change's copy. It returns none if the pipeline did not see the copy created.
func (inv *Inventory) Alters(table ddl.Name) []*binlog.Statement {
	e, _ := inv.get(ddl.Object{Type: ddl.TableObject, Name: table})
	var alters []*binlog.Statement
	for _, stored := range e.Alters {
		alters = append(alters, &binlog.Statement{Text: string(stored.Text), Database: stored.Database, Session: stored.Session})
	}
	return alters
}
