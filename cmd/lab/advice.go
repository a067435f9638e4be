package main

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"syscall"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/truelag/truelag/internal/doctor"
	"github.com/truelag/truelag/internal/lab"
)

var _ = register("advice", "Follow the doctor's advice on a badly tuned pipeline, and measure each step.", func(*kingpin.CmdClause) func(*run) {
	return benchAdvice
})

const (
	adviceRows        = 1_500_000
	adviceSteps       = 3
	adviceMeasureTime = 4 * time.Second
)

func benchAdvice(r *run) {
	source := lab.Start(r, lab.MySQL84)
	source.Exec(fmt.Sprintf(`CREATE DATABASE shop; CREATE TABLE shop.orders (id INT PRIMARY KEY, pad CHAR(32));
		CREATE PROCEDURE shop.fill() BEGIN
			DECLARE i INT DEFAULT 0;
			WHILE i < %d DO
				INSERT INTO shop.orders WITH RECURSIVE r (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM r WHERE n < 49) SELECT i + n, MD5(i + n) FROM r;
				SET i = i + 50;
			END WHILE;
		END;
		CALL shop.fill()`, adviceRows))
	fmt.Println("| target | workers | batch | rows a second | the doctor says |\n|---|---|---|---|---|")
	r.part(func(r *run) { followAdvice(r, source, 10*time.Millisecond, map[string]int{"workers": 4, "batch": 50}) })
	r.part(func(r *run) {
		followAdvice(r, source, 80*time.Millisecond, map[string]int{"workers": 1, "batch": 5000})
	})
}

var advisedSetting = regexp.MustCompile("^Set `(workers|batch): (\\d+)`")

func followAdvice(r *run, source *lab.Server, roundTrip time.Duration, tuning map[string]int) {
	link := lab.NewLink(r, lab.Start(r, lab.MySQL84).Address)
	link.Delay(roundTrip)
	config := func() string {
		return lab.Config(source) + fmt.Sprintf("    pipelines: [{name: dw, target: {address: %q, user: root}, start: {gtid: ''}, workers: %d, batch: %d}]\n",
			link.Address, tuning["workers"], tuning["batch"])
	}
	file := lab.WriteFile(r, "truelag.yaml", config())
	e := lab.StartExporter(r, truelag(), "--config.file="+file)
	for range adviceSteps {
		rate := measureDrain(r, e, tuning)
		findings := doctor.Examine(e.Status())
		if len(findings) == 0 {
			r.Fatalf("the backlog ran out")
		}
		fmt.Printf("| %v away | %d | %d | %.0f | `%s` |\n", roundTrip, tuning["workers"], tuning["batch"], rate, findings[0].Code)
		setting := advisedSetting.FindStringSubmatch(findings[0].Advice)
		if setting == nil {
			return
		}
		tuning[setting[1]], _ = strconv.Atoi(setting[2])
		lab.Must(r, os.WriteFile(file, []byte(config()), 0o600))
		e.Signal(syscall.SIGHUP)
	}
}

// measureDrain waits until the pipeline writes with the given settings, and returns how many rows it applies each second.
func measureDrain(r *run, e *lab.Exporter, tuning map[string]int) float64 {
	applied := func() float64 {
		p := e.Status().Topologies[0].Pipelines[0]
		if p.Workers != tuning["workers"] || p.BatchLimit != tuning["batch"] {
			return 0
		}
		return float64(p.Totals.Rows["insert"])
	}
	lab.Wait(r, "the pipeline to write", func() bool { return applied() > 0 })
	before := applied()
	start := time.Now()
	time.Sleep(adviceMeasureTime)
	return (applied() - before) / time.Since(start).Seconds()
}
