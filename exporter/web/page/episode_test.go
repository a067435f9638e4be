package page

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

func TestOneBigTransactionInAFleetIsOneRow(t *testing.T) {
	f := fixtureOf(healthy("db2", "db1"))
	for i := range 4 {
		e := episodeOf(fmt.Sprint("e", i), fmt.Sprint("db", i+2), lag.CauseBigTransaction, time.Minute-time.Duration(i)*time.Second, 9*time.Second, 11)
		e.Event = "e0"
		jump := anomalyIn(e, lag.BigTransactionJump)
		jump.End = jump.Start
		f.episodes = append(f.episodes, jump, e)
	}
	page := f.get(t, "/")
	assert.Equal(t, []string{"02:59:00 big transaction shop/db2, db3, db4 and 1 more lasted 12s · peak lag 11.0s · also big transaction jump"}, page.texts(".event"))

	related := f.get(t, page.first(".event").first("a").attribute("href")).first("#related").texts(".event")
	assert.Len(t, related, 7)
	assert.Contains(t, related, "02:59:00 big transaction jump shop/db2 seen only briefly · peak lag 11.0s")
}

func TestAnEventIsNamedAfterItsCauseAndNotItsEffect(t *testing.T) {
	assert.Equal(t, "02:58:31 slow receive shop/db2, db4 going on for 1m29s · peak lag 45.0s · also false zero", incident().get(t, "/").first(".event").text())
}

func TestAnEventNamesEachOfItsCauses(t *testing.T) {
	f := fixtureOf(healthy("db2", "db1"))
	link := episodeOf("link", "db2", lag.CauseSlowReceive, 52*time.Second, -1, 40)
	link.Event = "lock"
	f.episodes = []status.Episode{episodeOf("lock", "db2", lag.CauseLockWait, time.Minute, 4*time.Second, 6), link}
	assert.Equal(t, []string{"02:59:00 lock wait shop/db2 going on for 1m · peak lag 40.0s · also slow receive"}, f.get(t, "/").texts(".event"))
}

func TestASpikeOnOneReplicaDoesNotNameALongIncidentOnAnother(t *testing.T) {
	f := fixtureOf(healthy("db2", "db1"), healthy("db3", "db1"))
	lock := episodeOf("lock", "db3", lag.CauseLockWait, 58*time.Second, -1, 58)
	lock.Event = "spike"
	f.episodes = []status.Episode{episodeOf("spike", "db2", lag.CauseSlowApply, time.Minute, 4*time.Second, 3), lock}
	assert.Equal(t, []string{"02:59:00 lock wait shop/db3, db2 going on for 1m · peak lag 58.0s · also slow apply"}, f.get(t, "/").texts(".event"))
}

func TestAnEpisodeOpensToItsCurveCauseTransactionAndBlocker(t *testing.T) {
	page := incident().get(t, "/?episode=lock")
	assert.Equal(t, []string{"2026-03-01 02:53:20", "2026-03-01 02:53:40", "lasted 20s", "20.0s"}, page.first("#episode").texts("dd"))
	assert.Equal(t, []string{"lock wait", "connection 812 on db3", lockedGTID, "db1", "lock"}, page.first("#evidence").texts("dd"))
	assert.Equal(t, "02:53:00 – 02:54:00", page.first("summary").text())
	assert.Equal(t, float32(20), *dataOf(t, page).Lag[40])
	assert.Equal(t, "./?topology=shop&server=db3&from=2026-03-01T02:53:00Z&to=2026-03-01T02:54:00Z", page.first("#server-link").attribute("href"))

	big := incident().get(t, "/?episode=big").first("#evidence").texts("dd")
	assert.Contains(t, big, "120,000 rows (2.0 MiB) in shop.orders")
	assert.Contains(t, big, "truelag binlog shop/db1 --config.file=truelag.yaml --since=2026-03-01T02:53:10Z --until=2026-03-01T02:54:21Z")
}

func TestAMaintenanceDoesNotExcuseTheRestOfItsEvent(t *testing.T) {
	backup := episodeOf("backup", "db2", lag.CauseThreadStopped, time.Minute, 20*time.Second, 20)
	backup.Maintenance = &status.EpisodeMaintenance{Server: "db2", Reason: "nightly backup"}
	later := episodeOf("later", "db2", lag.CauseThreadStopped, 30*time.Second, -1, 30)
	later.Event = "backup"
	f := fixtureOf(healthy("db2", "db1"))
	f.episodes = []status.Episode{backup, later}
	row := f.get(t, "/").first(".event")
	assert.Contains(t, row.text(), "partly in maintenance (nightly backup)")
	assert.Equal(t, "event warning", row.attribute("class"))
	assert.False(t, backup.Maintenance.IsPartial)
}

func TestAnEpisodeKeepsItsMaintenance(t *testing.T) {
	backup := episodeOf("backup", "db2", lag.CauseThreadStopped, time.Hour, time.Minute, 60)
	backup.Maintenance = &status.EpisodeMaintenance{Server: "db2", Reason: "nightly backup"}
	overrun := episodeOf("overrun", "db4", lag.CauseUpstream, 2*time.Hour, time.Minute, 60)
	overrun.Maintenance = &status.EpisodeMaintenance{Server: "db2", Reason: "nightly backup", IsPartial: true}
	f := incident()
	f.add(backup)
	f.add(overrun)

	rows := f.get(t, "/?filter=nightly").all(".event")
	require.Len(t, rows, 2)
	assert.Contains(t, rows[0].attribute("class"), "planned")
	assert.Contains(t, rows[1].attribute("class"), "warning")
	assert.Contains(t, rows[1].text(), "partly in the maintenance of db2 (nightly backup)")
	assert.Contains(t, f.get(t, "/?episode=backup").first("#evidence").texts("dd"), "in maintenance (nightly backup)")
}

func TestADurationAgreesWithItsClockTimes(t *testing.T) {
	f := fixtureOf(healthy("db2", "db1"))
	f.add(episodeOf("e", "db2", lag.CauseSlowApply, 59900*time.Millisecond, 9800*time.Millisecond, 9))
	assert.Equal(t, []string{"2026-03-01 02:59:00", "2026-03-01 02:59:09", "lasted 9s", "9.0s"}, f.get(t, "/?episode=e").first("#episode").texts("dd"))
}

func TestAnOldEpisodeHasItsCurveByTheMinute(t *testing.T) {
	page := incident().get(t, "/?episode=old")
	assert.Equal(t, "Feb 28 21:50:00 – 22:10:30", page.first("summary").text())
	assert.Equal(t, float32(30), *dataOf(t, page).Lag[10])
	assert.Contains(t, page.text(), "only the highest lag of each minute")
}

func TestAnOriginsOutageIsShownByItsReplicas(t *testing.T) {
	f := incident()
	outage := episodeOf("down", "db1", lag.CauseUnknown, time.Minute, -1, 0)
	outage.Kind, outage.Source, outage.Reason, outage.Peak = lag.OutageEpisode, "", "connection refused", reading.Maybe[reading.Seconds]{}
	f.add(outage)
	assert.Equal(t, "02:59:00 outage shop/db1 going on for 1m connection refused", f.get(t, "/").first(".event").text())
	assert.Equal(t, []string{"db2", "db3"}, f.get(t, "/?episode=down").texts(".moment"))
}

func TestAnEpisodeOutlivesItsServerAndItsTopology(t *testing.T) {
	gone := episodeOf("gone", "db9", lag.CauseThreadStopped, time.Minute, 5*time.Second, 5)
	gone.EndUnseen = true
	page := (&fixture{episodes: []status.Episode{gone}}).get(t, "/?episode=gone")
	assert.Contains(t, page.first("#episode").text(), "Last seen 2026-03-01 02:59:05 How long lasted at least 5s")
}

func TestTheListOfEpisodesReachesThemAll(t *testing.T) {
	f := fixtureOf(healthy("db2", "db1"))
	for i := range 250 {
		f.add(episodeOf(fmt.Sprint("e", i), "db2", lag.CauseSlowApply, time.Duration(i+1)*time.Hour, time.Minute, 5))
	}
	page := f.get(t, f.get(t, "/").first("#more-events").first("a").attribute("href"))
	times := page.texts("time")
	for len(page.all("#older")) > 0 {
		page = f.get(t, page.first("#older").attribute("href"))
		times = append(times, page.texts("time")...)
	}
	assert.Len(t, slices.Compact(times), 250)
}

func TestEveryExplanationIsOfSomethingThatExists(t *testing.T) {
	for name := range explanations {
		var cause lag.Cause
		var anomaly lag.Anomaly
		assert.True(t, name == "outage" || cause.UnmarshalText([]byte(name)) == nil || anomaly.UnmarshalText([]byte(name)) == nil, name)
	}
}

func TestACommandQuotesItsNames(t *testing.T) {
	assert.Equal(t, `shop/10.0.0.1:3306`, shellWord("shop/10.0.0.1:3306"))
	assert.Equal(t, `'my shop/it'\''s $(x)'`, shellWord("my shop/it's $(x)"))
}
