// Package check is `truelag check`. It tries all that the exporter would do, writes nothing, and says what to mend.
// It checks each server itself, and leaves each pipeline to replicator.Check.
package check

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/truelag/truelag/exporter/monitor"
	"github.com/truelag/truelag/heartbeat"
	"github.com/truelag/truelag/internal/inspect"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator"
)

// All tries everything that monitoring would do, but writes nothing. It returns each topology's checks.
func All(ctx context.Context, topologies []monitor.Options) [][]status.Check {
	all := make([][]status.Check, len(topologies))
	var checkers sync.WaitGroup
	for i, o := range topologies {
		checkers.Go(func() { all[i] = checkTopology(ctx, o) })
	}
	checkers.Wait()
	return all
}

// serverChecker checks one server.
type serverChecker struct {
	server.Options
	status.Checklist
	conn *server.Conn
	// reading is zero if the server's status could not be read.
	reading reading.Reading
}

// inParallel runs a step on all the servers at once, and waits for it to end on each.
func inParallel(servers []*serverChecker, step func(*serverChecker)) {
	var steps sync.WaitGroup
	for _, s := range servers {
		steps.Go(func() { step(s) })
	}
	steps.Wait()
}

func checkTopology(ctx context.Context, o monitor.Options) (checks []status.Check) {
	conns := &connections{byName: map[string]*server.Conn{}}
	defer conns.close()
	o, checks = discover(ctx, o, conns)
	all := make([]*serverChecker, len(o.Servers))
	for i, s := range o.Servers {
		all[i] = &serverChecker{Options: s, Checklist: status.Checklist{Subject: s.Name}, conn: conns.to(s)}
	}
	inParallel(all, func(s *serverChecker) { s.checkStatus(ctx) })

	// A tracker works out each server's role, as it does in the exporter.
	// Its time is set past the grace at the start, because every server has had its chance to answer.
	tracker := lag.NewTracker()
	now := time.Now().Add(lag.StartGrace)
	o.Configure(tracker, time.Hour)
	for _, s := range all {
		if s.answered() {
			tracker.Observe(s.Name, s.reading)
		}
	}
	channels := map[string][]lag.ChannelStatus{}
	for _, v := range tracker.Evaluate(now) {
		channels[v.Server] = append(channels[v.Server], v)
	}
	checkIdentities(all)
	inParallel(all, func(s *serverChecker) {
		defer s.conn.Close()
		if s.answered() {
			member := tracker.MemberStatus(s.Name, now)
			s.checkGrants(ctx, member)
			s.checkLimits(ctx, monitor.BinlogReaders(member.Origin, o.Inspect, len(o.Pipelines)))
			s.checkEncryption(ctx)
			s.checkChannels(channels[s.Name], member, o.Heartbeat.Known)
			if o.Inspect && member.Origin {
				s.checkInspection(ctx)
			}
			if beat, ok := o.Heartbeat.Get(); ok {
				s.checkHeartbeat(ctx, beat, beat.Write && tracker.TakesWrites(s.Name, now))
			}
		}
	})
	for _, s := range all {
		checks = append(checks, s.Checks...)
	}
	for _, p := range o.Pipelines {
		source, ok := monitor.ChooseSource(p, o.Servers, tracker, "", now)
		if ok {
			checks = append(checks, replicator.Check(ctx, p, source)...)
		} else {
			checks = append(checks, status.Check{Subject: p.Name, What: "no single origin answers", Fix: "name the server to read from, with the key source"})
		}
	}
	return checks
}

func (s *serverChecker) answered() bool { return !s.reading.Answered.IsZero() }

// record notes that an action has succeeded, or else why it has failed.
func (s *serverChecker) record(err error, success string) {
	if err == nil {
		s.Pass(success)
		return
	}
	fault := server.AsFault(err)
	s.Fail(fault.What(), fault.Fix)
}

func (s *serverChecker) checkStatus(ctx context.Context) {
	err := s.conn.Connect(ctx)
	s.record(err, fmt.Sprintf("logged in to %s %s as %s", s.conn.Flavor, s.conn.Version, s.conn.Account))
	if err != nil {
		return
	}
	reading, err := s.conn.Status(ctx)
	s.record(err, "can read replica status")
	if err == nil {
		s.reading = reading
		return
	}
	// The other grants are checked all the same, so that one run names every missing one.
	s.checkGrants(ctx, lag.MemberStatus{})
}

func (s *serverChecker) checkGrants(ctx context.Context, member lag.MemberStatus) {
	// Any replica may be a source after the next failover.
	if s.conn.LogsBinlog() || member.Followed {
		_, _, err := s.conn.BinlogFile(ctx)
		s.record(err, "can read the binlog position")
	}
	s.record(s.conn.CheckWorkAccess(ctx), "can see what the applier is doing")
	_, retention, err := s.conn.Settings(ctx)
	s.record(err, "can read its settings")
	if retention.Unknown != nil && s.conn.LogsBinlog() {
		s.warnOf(monitor.UnknownRetention(retention.Unknown))
	}
}

func (s *serverChecker) warnOf(p status.Problem) { s.Warn(p.What, p.Fix) }

// checkLimits looks for limits that one short check stays within, and that the exporter would reach.
func (s *serverChecker) checkLimits(ctx context.Context, readers int) {
	limit := s.conn.ConnectionLimit()
	least := 1 + readers*monitor.ReaderConnections
	switch {
	case limit > 0 && limit < least:
		what := fmt.Sprintf("max_user_connections is %d for this account, and truelag needs at least %d here", limit, least)
		s.Fail(what, s.conn.ConnectionLimitFix())
	case monitor.ConnectionBudget(limit, readers) > 0:
		s.warnOf(monitor.FewConnections(s.conn))
	}
	for _, fault := range s.conn.HourlyLimits(ctx) {
		s.Warn(fault.What(), fault.Fix)
	}
}

func (s *serverChecker) checkEncryption(ctx context.Context) {
	if s.conn.WentWithoutTLS(ctx) {
		s.Warn("the connection is not encrypted, because the server offers no TLS cipher that truelag has",
			"add an ECDHE cipher or AES256-SHA to the server's ssl_cipher")
	}
}

// checkIdentities fails each server that has the identity of an earlier one. The nodes of a cluster may share a server_id.
func checkIdentities(all []*serverChecker) {
	byUUID := map[string]string{}
	byID := map[uint32]string{}
	for _, s := range all {
		id := s.reading.Identity
		switch {
		case !s.answered(), s.reading.Aurora != nil:
		case id.UUID != "" && byUUID[id.UUID] != "":
			s.Fail("it has the same server_uuid as "+byUUID[id.UUID], "list each server once; on a copied server, delete auto.cnf and restart")
		case byID[id.ServerID] != "" && !s.reading.InCluster():
			s.Fail("it has the same server_id as "+byID[id.ServerID], "list each server once, and give each its own server_id")
		default:
			byUUID[id.UUID] = s.Name
			byID[id.ServerID] = s.Name
		}
	}
}

// checkChannels says whom the server follows. It takes a status for each of the server's channels, in their order.
func (s *serverChecker) checkChannels(channels []lag.ChannelStatus, member lag.MemberStatus, hasHeartbeat bool) {
	unlistedFix := "list that server, or set heartbeat; otherwise lag is often unknown"
	if hasHeartbeat {
		unlistedFix = "list that server; otherwise lag rests on the heartbeat alone"
	}
	for i, c := range s.reading.Channels {
		v := channels[i]
		link := ""
		if c.Name != "" {
			link = fmt.Sprintf("channel %q ", c.Name)
		}
		switch {
		case v.Source == "":
			s.Warn(link+"follows "+c.Address+", which is not among the servers that answered", unlistedFix)
		case v.State == lag.Stopped || v.Cause == lag.CauseConnectionError:
			s.Warn(link+"follows "+v.Source+", but "+v.Reason, "see its replica status, then start it again")
		default:
			s.Pass(link + "follows " + v.Source)
		}
	}
	if s.reading.InCluster() {
		s.checkCluster(channels[len(channels)-1])
	} else if len(s.reading.Channels) == 0 && len(channels) > 0 {
		what, fix, _ := strings.Cut(channels[0].Reason, "; ")
		s.Warn("its lag is unknown: "+what, fix)
	}
	if len(s.reading.Channels) > 0 && !s.reading.ReadOnly && !member.Origin {
		s.Warn("it is a replica and is writable, so a stray write would become an errant transaction", "run: SET GLOBAL read_only = ON;")
	}
}

func (s *serverChecker) checkHeartbeat(ctx context.Context, o heartbeat.Options, writes bool) {
	if writes {
		s.record(heartbeat.NewWriter(o, s.conn).CheckGrants(ctx), "can write the heartbeat")
	}
	reader := heartbeat.NewReader(o, s.conn)
	_, _, err := reader.Read(ctx)
	switch {
	case err != nil || reader.Found():
		s.record(err, "can read the heartbeat")
	case !o.Write:
		s.Fail(fmt.Sprintf("the heartbeat table %s.%s is missing, or may not be read", o.Schema, o.Table),
			"start pt-heartbeat or set heartbeat.write, and run: "+strings.Join(s.conn.GrantSQL(s.conn.Account, o.ReadAction()), " "))
	}
}

func (s *serverChecker) checkInspection(ctx context.Context) {
	s.record(inspect.CheckAccess(ctx, s.Options), "can read the binlog, to inspect it")
	if !inspect.SeesAllKeys(ctx, s.conn) {
		s.Warn("the account may not see every table's definition, so inspection can miss a table without a primary key",
			"run: "+inspect.KeyGrant(s.conn))
	}
}
