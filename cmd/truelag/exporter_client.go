package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/truelag/truelag/internal/status"
)

const (
	defaultAddress = "127.0.0.1:10306"
	// urlEnv can take the place of --url. An address with a password belongs there, because other users can read flags.
	urlEnv = "TRUELAG_URL"
	// requestTimeout limits a request that the exporter answers from memory.
	requestTimeout = 10 * time.Second
)

// exporterClient calls the HTTP API of a running truelag. Its value is the address as the user gave it, which may lack its
// scheme or end in /metrics. It may also be the addresses of a redundant pair, with a space between them.
type exporterClient string

// addURLFlag declares --url for a command that always needs a running exporter.
func addURLFlag(cmd *kingpin.CmdClause) *exporterClient {
	address := cmd.Flag("url", "The exporter's address.").Envar(urlEnv).Default("http://" + defaultAddress).String()
	return (*exporterClient)(address)
}

// split returns a client for each address.
func (e exporterClient) split() (all []exporterClient) {
	for address := range strings.FieldsSeq(string(e)) {
		all = append(all, exporterClient(address))
	}
	return all
}

// url is at the first address.
func (e exporterClient) url(path string, query url.Values) (*url.URL, error) {
	base, others, _ := strings.Cut(strings.TrimSpace(string(e)), " ")
	if !strings.Contains(base, "://") {
		base = "http://" + base
	}
	u, err := url.Parse(strings.TrimSuffix(base, "/metrics"))
	// A space in a password would make its two halves look like two addresses, and an error would show them.
	isCutAtSpace := strings.Contains(others, "@") && !strings.Contains(others, "://")
	// An unescaped / or # in a password puts the rest of it in the path or the fragment, where URL.Redacted would not hide it.
	if err != nil || u.Host == "" || isCutAtSpace || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return nil, usagef("--url is not an address such as http://%s; any password in it must be percent-encoded", defaultAddress)
	}
	u.RawQuery = query.Encode()
	return u.JoinPath(path), nil
}

// call makes a request. If the reply is JSON, it returns the body, whatever the status code is.
// Of several exporters, it reads from the first that answers.
func (e exporterClient) call(ctx context.Context, method, path string, query url.Values) (io.ReadCloser, error) {
	if _, err := e.url(path, query); err != nil {
		return nil, err
	}
	exporters := e.split()
	if len(exporters) > 1 && method != http.MethodGet {
		return nil, usagef("this command acts on one exporter, and --url or $%s has %d; choose one with --url", urlEnv, len(exporters))
	}
	var failures []error
	for _, exporter := range exporters {
		body, err := exporter.callOne(ctx, method, path, query)
		if err == nil {
			return body, nil
		}
		failures = append(failures, err)
	}
	return nil, errors.Join(failures...)
}

func (e exporterClient) callOne(ctx context.Context, method, path string, query url.Values) (io.ReadCloser, error) {
	u, err := e.url(path, query)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, method, u.String(), nil)
	if err != nil {
		return nil, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the exporter: %w", err)
	}
	if strings.HasPrefix(resp.Header.Get("Content-Type"), "application/json") {
		return resp.Body, nil
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusUnauthorized:
		return nil, fmt.Errorf("%s: %s; set $%s to %s://USER:PASSWORD@%[1]s", u.Host, resp.Status, urlEnv, u.Scheme)
	case http.StatusForbidden, http.StatusBadRequest:
		reason, _ := io.ReadAll(io.LimitReader(resp.Body, 200))
		return nil, fmt.Errorf("%s: %s: %s", u.Host, resp.Status, bytes.TrimSpace(reason))
	}
	return nil, fmt.Errorf("%s: %s, and no JSON; is that truelag?", u.Redacted(), resp.Status)
}

func (e exporterClient) status(ctx context.Context) (s status.Status, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	body, err := e.call(ctx, http.MethodGet, "/api/v1/status", nil)
	if err != nil {
		return s, err
	}
	defer body.Close()
	if err := json.NewDecoder(body).Decode(&s); err != nil {
		return s, fmt.Errorf("cannot read the exporter's reply: %w", err)
	}
	if len(s.Topologies) == 0 {
		// Without this check, another program's JSON would read as "nothing is wrong".
		return s, errors.New("the reply has no topology; is that truelag?")
	}
	return s, nil
}
