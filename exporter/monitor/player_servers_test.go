package monitor_test

import (
	"fmt"
	"slices"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/sim"
)

// playedServer is a real server, and what a script has done to it.
type playedServer struct {
	*lab.Server
	login                             server.Options
	toSources                         []*lab.Link
	network                           sim.Option
	lock                              *lab.Session
	down, unlisted, holds, isBackedUp bool
}

func (s *playedServer) facts() sim.Facts {
	facts := sim.Facts{Channels: map[string]sim.ChannelFacts{}}
	facts.Rows = int(s.Int("SELECT (SELECT COUNT(*) FROM sim.kept) + (SELECT COUNT(*) FROM sim.filtered)"))
	states := map[string]reading.ThreadState{"Yes": reading.ThreadRunning, "No": reading.ThreadStopped, "Connecting": reading.ThreadConnecting}
	for _, row := range s.Rows(s.Info.ReplicaStatusSQL()) {
		facts.Channels[row.Text("channel_name")] = sim.ChannelFacts{
			Receiver: states[row.Text("replica_io_running")], Applier: states[row.Text("replica_sql_running")],
		}
	}
	return facts
}

func (p *player) declare(step sim.Step) {
	version, flags := p.mysql, []string(nil)
	if step.Has(sim.MariaDB) {
		version = lab.MariaDB
	}
	for option, flag := range map[sim.Option]string{
		sim.NoGTIDs: lab.WithoutGTIDs, sim.ReadOnly: "--read-only", sim.Filter: "--replicate-ignore-table=sim.filtered",
		sim.NoLogUpdates: "--log-slave-updates=OFF", sim.OwnDomain: fmt.Sprint("--gtid-domain-id=", len(p.servers)+1),
	} {
		if step.Has(option) {
			flags = append(flags, flag)
		}
	}
	if step.Has(sim.SharedID) {
		flags = append(flags, fmt.Sprint("--server-id=", p.servers["a"].ID))
	}
	s := &playedServer{Server: lab.Start(p.t, version, flags...), network: sim.Healthy}
	s.login = s.prepare()
	s.login.Name = step.Server
	p.servers[step.Server] = s
}

// prepare makes the tables and the account, outside the binlog.
func (s *playedServer) prepare() server.Options {
	s.ExecUnlogged("CREATE DATABASE sim; CREATE TABLE sim.kept (id INT PRIMARY KEY, pad TEXT) CHARSET latin1; CREATE TABLE sim.filtered LIKE sim.kept")
	return s.MonitorAccount()
}

func (p *player) operateServer(step sim.Step, s *playedServer) {
	switch step.Verb {
	case sim.Follow:
		p.follow(step, s)
	case sim.Detach:
		if _, exists := s.facts().Channels[step.Channel()]; exists {
			s.ReplicaOn(step.Channel(), "STOP REPLICA")
			s.ReplicaOn(step.Channel(), "RESET REPLICA ALL")
		}
	case sim.Stop, sim.Start:
		s.switchThreads(step)
	case sim.Lock:
		s.lock = s.Session()
		s.lock.Exec("LOCK TABLES sim.kept READ, sim.filtered READ")
	case sim.Unlock:
		s.lock.Close()
	case sim.Write:
		p.write(step, s)
	case sim.MakeReadOnly, sim.MakeWritable:
		s.Exec("SET GLOBAL read_only = ?", step.Verb == sim.MakeReadOnly)
	case sim.HoldCommits, sim.ReleaseCommits:
		s.holds = step.Verb == sim.HoldCommits
		s.HoldCommits(s.holds)
	case sim.SkipGTIDs:
		p.rows++
		s.Exec(fmt.Sprintf("SET GLOBAL gtid_purged = '+eeeeeeee-0000-0000-0000-%012d:1'", p.rows))
	case sim.Rotate:
		s.Exec("FLUSH LOCAL BINARY LOGS")
	case sim.ResetBinlog:
		p.resetBinlog(s)
	case sim.Kill:
		s.Kill()
		s.down, s.holds = true, false
	case sim.Backup:
		s.Backup()
		s.isBackedUp = true
	default:
		p.t.Fatalf("%v cannot be played on real servers", step)
	}
}

// resetBinlog has the replicas connect again afterwards. Versions differ in what they do to one that stays connected.
func (p *player) resetBinlog(s *playedServer) {
	var restart []func()
	for _, replica := range p.servers {
		if replica.down {
			continue
		}
		for _, row := range replica.Rows(replica.Info.ReplicaStatusSQL()) {
			if row.Text("replica_io_running") == "Yes" && row.Uint("source_server_id") == uint64(s.ID) {
				replica.ReplicaOn(row.Text("channel_name"), "STOP REPLICA IO_THREAD")
				restart = append(restart, func() { replica.ReplicaOn(row.Text("channel_name"), "START REPLICA IO_THREAD") })
			}
		}
	}
	s.Replica("RESET BINARY LOGS AND GTIDS")
	for _, start := range restart {
		start()
	}
}

func (s *playedServer) switchThreads(step sim.Step) {
	statement := "START REPLICA"
	switch {
	case step.Has(sim.Receiver):
		statement = "STOP REPLICA IO_THREAD"
	case step.Has(sim.Applier):
		statement = "STOP REPLICA SQL_THREAD"
	case step.Verb == sim.Stop:
		statement = "STOP REPLICA"
	}
	for name := range s.facts().Channels {
		s.ReplicaOn(name, statement)
	}
}

func (p *player) follow(step sim.Step, s *playedServer) {
	source := p.servers[step.Source]
	if source.down {
		return
	}
	hasGTIDs := s.Version == lab.MariaDB || s.Text("SELECT @@gtid_mode") == "ON"
	c := lab.Channel{Name: step.Channel(), CurrentPos: step.Has(sim.CurrentPos)}
	c.ByOffset = step.Has(sim.ByOffset) || !hasGTIDs || s.Version != source.Version
	if slices.ContainsFunc(p.script, func(other sim.Step) bool { return other.Verb == sim.Link && other.Server == step.Server }) {
		c.Via = lab.NewLink(p.t, source.Address)
		s.toSources = append(s.toSources, c.Via)
		s.setNetwork(s.network)
	}
	if _, exists := s.facts().Channels[c.Name]; exists {
		s.ReplicaOn(c.Name, "STOP REPLICA")
	}
	s.PointAt(source.Server, c)
}

func (s *playedServer) setNetwork(network sim.Option) {
	s.network = network
	for _, link := range s.toSources {
		map[sim.Option]func(){sim.Healthy: link.Heal, sim.Silent: link.Silence, sim.Cut: link.Cut}[network]()
	}
}

func (p *player) write(step sim.Step, s *playedServer) {
	if s.Int("SELECT @@read_only") == 1 {
		return // as for any client but root
	}
	table := "sim.kept"
	if step.Has(sim.Filtered) {
		table = "sim.filtered"
	}
	for range step.Count {
		p.rows++
		// Rows differ in size, so that two histories seldom share an offset.
		insert := fmt.Sprintf("INSERT INTO %s VALUES (%d, REPEAT('x', %d))", table, p.rows, p.rows*7%61)
		if !s.holds {
			s.Exec(insert)
			continue
		}
		before := s.BinlogFile()
		p.writers.Go(func() { _, _ = s.DB.Exec(insert) }) // the comparison with the model shows whether it commits
		lab.Wait(p.t, "the commit to be logged", func() bool { return s.BinlogFile() != before })
	}
}

func (s *playedServer) operateHost(step sim.Step) {
	switch {
	case step.Verb == sim.Link:
		s.setNetwork(step.Options[0])
		return
	case step.Verb == sim.Boot:
		s.Restart()
	case step.Verb == sim.Wipe:
		s.Wipe()
		s.prepare()
		s.isBackedUp = false
	case s.isBackedUp:
		s.Restore()
	default:
		return
	}
	s.down, s.holds = false, false
}
