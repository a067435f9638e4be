// Package check is `truelag check`: it tries all that the exporter would do, and says what to mend.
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

// checkup is the checks of one server.
type checkup struct {
	server.Options
	conn    *server.Conn
	reading reading.Reading // zero if it could not be read
	checks  []status.Check
}

func checkTopology(ctx context.Context, o monitor.Options) (checks []status.Check) {
	all := make([]*checkup, len(o.Servers))
	each := func(step func(*checkup)) {
		var steps sync.WaitGroup
		for _, in := range all {
			steps.Go(func() { step(in) })
		}
		steps.Wait()
	}
	for i, s := range o.Servers {
		all[i] = &checkup{Options: s, conn: server.NewConn(s)}
	}
	each(func(in *checkup) { in.checkStatus(ctx) })

	// The tracker says who is who, just as it will when running.
	// Every server has had its time to answer.
	tracker, now := lag.NewTracker(), time.Now().Add(lag.StartGrace)
	o.Configure(tracker, time.Hour)
	for _, in := range all {
		if in.answered() {
			tracker.Observe(in.Name, in.reading)
		}
	}
	verdicts := map[string][]lag.ChannelStatus{}
	for _, v := range tracker.Evaluate(now) {
		verdicts[v.Server] = append(verdicts[v.Server], v)
	}
	checkTwins(all)
	each(func(in *checkup) {
		defer in.conn.Close()
		if in.answered() {
			standing := tracker.MemberStatus(in.Name, now)
			in.checkGrants(ctx, standing)
			in.checkLimits(ctx, monitor.BinlogReaders(standing.Origin, o.Inspect, len(o.Pipelines)))
			in.checkEncryption(ctx)
			in.checkPlace(verdicts[in.Name], standing, o.Heartbeat.Known)
			if o.Inspect && standing.Origin {
				in.checkInspection(ctx)
			}
			if beat, ok := o.Heartbeat.Get(); ok {
				in.checkHeartbeat(ctx, beat, beat.Write && tracker.TakesWrites(in.Name, now))
			}
		}
	})
	for _, in := range all {
		checks = append(checks, in.checks...)
	}
	for _, p := range o.Pipelines {
		if source, ok := monitor.ChooseSource(p, o.Servers, tracker, "", now); ok {
			checks = append(checks, replicator.Check(ctx, p, source)...)
		} else {
			checks = append(checks, status.Check{Subject: p.Name, What: "no single origin answers", Fix: "name the server to read from, with the key source"})
		}
	}
	return checks
}

func (in *checkup) answered() bool { return !in.reading.Answered.IsZero() }

func (in *checkup) add(verdict status.CheckResult, what, fix string) {
	in.checks = append(in.checks, status.Check{Subject: in.Name, Result: verdict, What: what, Fix: fix})
}

// outcome records an action's success, or its fault.
func (in *checkup) outcome(err error, success string) {
	if err == nil {
		in.add(status.Passed, success, "")
		return
	}
	fault := server.AsFault(err)
	in.add(status.Failed, fault.What(), fault.Fix)
}

func (in *checkup) checkStatus(ctx context.Context) {
	err := in.conn.Connect(ctx)
	if in.outcome(err, fmt.Sprintf("logged in to %s %s as %s", in.conn.Flavor, in.conn.Version, in.conn.Account)); err != nil {
		return
	}
	reading, err := in.conn.Status(ctx)
	if in.outcome(err, "can read replica status"); err == nil {
		in.reading = reading
		return
	}
	// Name every missing grant in one go.
	in.checkGrants(ctx, lag.MemberStatus{})
}

func (in *checkup) checkGrants(ctx context.Context, standing lag.MemberStatus) {
	// Any replica may be a source after the next failover.
	if in.conn.LogsBinlog() || standing.Followed {
		_, _, err := in.conn.BinlogFile(ctx)
		in.outcome(err, "can read the binlog position")
	}
	in.outcome(in.conn.TryWork(ctx), "can see what the applier is doing")
	_, retention, err := in.conn.Settings(ctx)
	in.outcome(err, "can read its settings")
	if retention.Unknown != nil && in.conn.LogsBinlog() {
		in.warn(monitor.UnknownRetention(retention.Unknown))
	}
}

func (in *checkup) warn(p status.Problem) { in.add(status.Warned, p.What, p.Fix) }

// checkLimits looks for limits that one short check stays within, and that the exporter would reach.
func (in *checkup) checkLimits(ctx context.Context, readers int) {
	limit, least := in.conn.ConnectionLimit(), 1+readers*monitor.ReaderConnections
	switch {
	case limit > 0 && limit < least:
		what := fmt.Sprintf("max_user_connections is %d for this account, and truelag needs at least %d here", limit, least)
		in.add(status.Failed, what, in.conn.ConnectionLimitFix())
	case monitor.ConnectionBudget(limit, readers) > 0:
		in.warn(monitor.FewConnections(in.conn))
	}
	for _, fault := range in.conn.HourlyLimits(ctx) {
		in.add(status.Warned, fault.What(), fault.Fix)
	}
}

func (in *checkup) checkEncryption(ctx context.Context) {
	if in.conn.WentWithoutTLS(ctx) {
		in.add(status.Warned, "the connection is not encrypted, because the server offers no TLS cipher that truelag has",
			"add an ECDHE cipher or AES256-SHA to the server's ssl_cipher")
	}
}

// checkTwins fails each server that has the identity of an earlier one. The nodes of a cluster may share a server_id.
func checkTwins(all []*checkup) {
	byUUID, byID := map[string]string{}, map[uint32]string{}
	for _, in := range all {
		switch id := in.reading.Identity; {
		case !in.answered():
		case id.UUID != "" && byUUID[id.UUID] != "":
			in.add(status.Failed, "it has the same server_uuid as "+byUUID[id.UUID], "list each server once; on a copied server, delete auto.cnf and restart")
		case byID[id.ServerID] != "" && in.reading.Cluster == "":
			in.add(status.Failed, "it has the same server_id as "+byID[id.ServerID], "list each server once, and give each its own server_id")
		default:
			byUUID[id.UUID], byID[id.ServerID] = in.Name, in.Name
		}
	}
}

// checkPlace takes a verdict for each of the server's channels, in their order.
func (in *checkup) checkPlace(verdicts []lag.ChannelStatus, standing lag.MemberStatus, hasHeartbeat bool) {
	unlistedFix := "list that server, or set heartbeat; otherwise lag is often unknown"
	if hasHeartbeat {
		unlistedFix = "list that server; otherwise lag rests on the heartbeat alone"
	}
	for i, c := range in.reading.Channels {
		v := verdicts[i]
		link := strings.TrimSuffix(fmt.Sprintf("channel %q ", c.Name), `channel "" `)
		switch {
		case v.Source == "":
			in.add(status.Warned, link+"follows "+c.Address+", which is not among the servers that answered", unlistedFix)
		case v.State == lag.Stopped || v.Cause == lag.CauseConnectionError:
			in.add(status.Warned, link+"follows "+v.Source+", but "+v.Reason, "see its replica status, then start it again")
		default:
			in.add(status.Passed, link+"follows "+v.Source, "")
		}
	}
	if len(in.reading.Channels) == 0 && len(verdicts) > 0 {
		what, fix, _ := strings.Cut(verdicts[0].Reason, "; ")
		in.add(status.Warned, "its lag is unknown: "+what, fix)
	}
	if len(in.reading.Channels) > 0 && !in.reading.ReadOnly && !standing.Origin {
		in.add(status.Warned, "it is a replica and is writable, so a stray write would become an errant transaction", "run: SET GLOBAL read_only = ON;")
	}
}

func (in *checkup) checkHeartbeat(ctx context.Context, o heartbeat.Options, writes bool) {
	if writes {
		in.outcome(heartbeat.NewWriter(o, in.conn).Try(ctx), "can write the heartbeat")
	}
	reader := heartbeat.NewReader(o, in.conn)
	_, _, err := reader.Read(ctx)
	switch {
	case err != nil || reader.Found():
		in.outcome(err, "can read the heartbeat")
	case !o.Write:
		in.add(status.Failed, fmt.Sprintf("the heartbeat table %s.%s is missing, or may not be read", o.Schema, o.Table),
			"start pt-heartbeat or set heartbeat.write, and run: "+strings.Join(in.conn.GrantSQL(in.conn.Account, o.Reading()), " "))
	}
}

func (in *checkup) checkInspection(ctx context.Context) {
	in.outcome(inspect.Try(ctx, in.Options), "can read the binlog, to inspect it")
	if !inspect.SeesAllKeys(ctx, in.conn) {
		in.add(status.Warned, "the account may not see every table's definition, so inspection can miss a table without a primary key",
			"run: "+inspect.KeyGrant(in.conn))
	}
}
