package lab

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"
)

// These are the shipped rules and routing, generated with the short timings of mixins/lab.libsonnet.
var (
	//go:embed alerting/alerts.yaml
	alertRules []byte
	//go:embed alerting/alertmanager.yaml
	alertRouting []byte
)

const prometheusConfig = `
global: {scrape_interval: 1s, evaluation_interval: 500ms}
rule_files: [alerts.yaml]
alerting: {alertmanagers: [{static_configs: [{targets: [%q]}]}]}
scrape_configs: [{job_name: truelag, static_configs: [{targets: [%q]}]}]
`

// Prometheus is a real Prometheus and Alertmanager, with a webhook in place of every receiver.
// A lag of over 3 s pages about 5 s later.
type Prometheus struct {
	URL string

	t       T
	started time.Time

	mu            sync.Mutex
	notifications []Notification
}

// Notification is one message from Alertmanager.
type Notification struct {
	Receiver string // This is truelag-page, truelag-ticket or truelag-info.
	Status   string // This is firing or resolved.
	Group    Labels `json:"groupLabels"`
	Alerts   []Alert
}

// Alert is one of the alerts in a Notification.
type Alert struct {
	Status              string
	Labels, Annotations Labels
}

// Labels are the labels of a series, or the labels or annotations of an alert.
type Labels map[string]string

// Sample is one result of a query.
type Sample struct {
	Labels Labels
	Value  float64
}

// HavePrometheus reports whether StartPrometheus can find its programs.
func HavePrometheus() bool {
	_, prometheus := Lookup("prometheus")
	_, alertmanager := onPath(alertmanagerProgram())
	return prometheus && alertmanager
}

// alertmanagerProgram returns Debian's Alertmanager if it is installed, or else the one that scripts/setup.sh builds.
// Debian's cannot run from the cache: it reads its templates from a fixed place under /usr/share.
func alertmanagerProgram() string {
	if path, ok := onPath("prometheus-alertmanager"); ok {
		return path
	}
	return filepath.Join(Cache(), "go/bin/alertmanager")
}

// StartPrometheus scrapes the exporter at an address. The first scrape comes some 5 s later; see AwaitScrape.
func StartPrometheus(t T, exporter string) *Prometheus {
	t.Helper()
	if !HavePrometheus() {
		t.Fatalf("Prometheus or Alertmanager is missing: run `make setup`")
	}
	dir := TempDir(t)
	address := FreeAddress(t)
	alertmanager := FreeAddress(t)
	p := &Prometheus{URL: "http://" + address, t: t, started: time.Now()}
	write := func(name string, content []byte) string {
		Must(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
		return filepath.Join(dir, name)
	}
	write("alerts.yaml", alertRules)
	webhook := p.serveWebhook()
	routing := write("alertmanager.yaml", bytes.ReplaceAll(alertRouting, []byte("webhook.invalid"), []byte(webhook)))
	config := write("prometheus.yaml", fmt.Appendf(nil, prometheusConfig, alertmanager, exporter))

	awaitAlertmanager := startDaemon(t, dir, alertmanager, alertmanagerProgram(),
		"--config.file="+routing, "--storage.path="+dir, "--cluster.listen-address=")
	awaitPrometheus := startDaemon(t, dir, address, "prometheus",
		"--config.file="+config, "--storage.tsdb.path="+filepath.Join(dir, "data"), "--rules.alert.resend-delay=5s")
	awaitAlertmanager()
	awaitPrometheus()
	return p
}

func startDaemon(t T, dir, address, program string, args ...string) (await func()) {
	log, err := os.CreateTemp(dir, "*.log")
	Must(t, err)
	defer log.Close()
	cmd := Command(t, program, append(args, "--web.listen-address="+address)...)
	cmd.Stderr = log
	process := Background(t, cmd)
	return func() {
		Wait(t, program+" is ready", func() bool {
			if process.Exited() {
				text, _ := os.ReadFile(log.Name())
				t.Fatalf("%s has ended:\n%s", program, text)
			}
			status, _, _ := Request(http.MethodGet, "http://"+address+"/-/ready", nil)
			return status == http.StatusOK
		})
	}
}

func (p *Prometheus) serveWebhook() (address string) {
	l := listen(p.t)
	webhook := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var n Notification
		if err := json.NewDecoder(r.Body).Decode(&n); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.notifications = append(p.notifications, n)
	})}
	go func() { _ = webhook.Serve(l) }()
	p.t.Cleanup(func() { _ = webhook.Close() })
	return l.Addr().String()
}

// Notifications returns all that Alertmanager has sent, in order.
func (p *Prometheus) Notifications() []Notification {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.notifications)
}

// Pages returns the notifications about a topology that would wake someone, and their resolutions.
func (p *Prometheus) Pages(topology string) []Notification {
	return slices.DeleteFunc(p.Notifications(), func(n Notification) bool {
		return n.Receiver != "truelag-page" || n.Group["topology"] != topology
	})
}

// AwaitScrape returns once the exporter has been scraped.
func (p *Prometheus) AwaitScrape() {
	p.t.Helper()
	Wait(p.t, "Prometheus scrapes truelag", func() bool { return len(p.Query("up == 1")) > 0 })
}

// Query evaluates PromQL now.
func (p *Prometheus) Query(expr string) []Sample {
	p.t.Helper()
	return p.ask("query", url.Values{"query": {expr}})
}

// EverReturned lists the series that PromQL has returned at any second since Prometheus started.
func (p *Prometheus) EverReturned(expr string) []Sample {
	p.t.Helper()
	return p.ask("query_range", url.Values{
		"query": {expr}, "step": {"1"}, "start": {p.started.Format(time.RFC3339Nano)}, "end": {time.Now().Format(time.RFC3339Nano)},
	})
}

func (p *Prometheus) ask(endpoint string, form url.Values) []Sample {
	p.t.Helper()
	_, reply, err := Request(http.MethodGet, p.URL+"/api/v1/"+endpoint+"?"+form.Encode(), nil)
	Must(p.t, err)
	var body struct {
		Error string
		Data  struct {
			Result []struct {
				Metric Labels
				Value  [2]json.RawMessage // The pair is a time and a quoted number.
			}
		}
	}
	Must(p.t, json.Unmarshal([]byte(reply), &body))
	if body.Error != "" {
		p.t.Fatalf("%s: %s", form.Get("query"), body.Error)
	}
	var samples []Sample
	for _, result := range body.Data.Result {
		value, _ := strconv.ParseFloat(string(bytes.Trim(result.Value[1], `"`)), 64) // A range query has no single value, and gives 0.
		samples = append(samples, Sample{result.Metric, value})
	}
	return samples
}
