// Package remote reads the binlog of a live server, as a replica does.
// It opens the connection and yields raw events, which package binlog decodes.
package remote

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-sql-driver/mysql"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/server"
)

// Request says what to ask a server for.
type Request struct {
	// From is the position after which the stream starts. Its GTIDs count if ByGTID is set, and otherwise its File.
	From   position.Position
	ByGTID bool
	// ServerID tells the server who is reading. MariaDB drops any other reader with the same id,
	// except for 0, which is only allowed without Follow.
	ServerID uint32
	// Follow waits for more at the end of the log. Without it the stream ends there with io.EOF.
	Follow bool
}

var le = binary.LittleEndian

const (
	packetHeaderSize = 4
	firstEventAt     = uint64(len(binlog.Magic))

	heartbeat = time.Second
	// ReadTimeout is how long a Stream waits for a server that owes it a heartbeat every second.
	ReadTimeout = 30 * time.Second
)

// Stream yields the events of a live server over one connection. It never reconnects:
// only its user knows from where. A server's errors are the driver's *mysql.MySQLError.
//
// It logs in with go-mysql's client, but reads the packets itself. go-mysql's syncer is not used because it allocates
// four times for each event, cannot stop at the end of the log by GTID, and kills a connection id when it closes.
type Stream struct {
	// OnWait, if set, is called whenever Next may have to wait for the server. Next returns its error.
	OnWait func() error

	conn    *client.Conn
	release func() bool
	input   *bufio.Reader
	request Request
	// received counts the bytes that have arrived since the dump command.
	received int
}

// Dial connects and asks for the binlog. The stream is closed when ctx ends.
func Dial(ctx context.Context, source server.Options, request Request) (*Stream, error) {
	if !request.ByGTID {
		if err := binlog.CheckOffsets(request.From.File); err != nil {
			return nil, err
		}
	}
	s := &Stream{request: request}
	config, err := source.Negotiate(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.connect(ctx, source, config); err != nil {
		return nil, err
	}
	if err := s.requestDump(); err != nil {
		s.Close()
		return nil, serverError(err)
	}
	return s, nil
}

func (s *Stream) connect(ctx context.Context, source server.Options, config *tls.Config) (err error) {
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, network, address)
		if err == nil {
			s.release = context.AfterFunc(ctx, func() { conn.Close() })
		}
		return conn, err
	}
	network, address := source.Network()
	s.conn, err = client.ConnectWithDialer(ctx, network, address, source.User, string(source.Password), "", dial,
		func(c *client.Conn) error {
			c.ReadTimeout = ReadTimeout
			c.WriteTimeout = ReadTimeout
			c.SetTLSConfig(config)
			c.SetAttributes(map[string]string{"program_name": "truelag", "_client_role": "binary_log_listener"})
			return nil
		})
	if err != nil && s.release != nil {
		s.release()
	}
	return loginError(err, source.User)
}

// requestDump sets up the session and sends the dump command.
func (s *Stream) requestDump() error {
	s.input = bufio.NewReaderSize(socket{s}, 256<<10)
	// A reader may stall for as long as its own target does, so the server must not give up on it.
	setup := fmt.Sprintf("SET @master_binlog_checksum='NONE', @source_binlog_checksum='NONE', @mariadb_slave_capability=4,"+
		" @master_heartbeat_period=%d, @source_heartbeat_period=%[1]d, net_write_timeout=86400", heartbeat.Nanoseconds())
	mariaDB := strings.Contains(s.conn.GetServerVersion(), "MariaDB")
	if mariaDB && s.request.ByGTID {
		setup += fmt.Sprintf(", @slave_connect_state='%s', @slave_gtid_strict_mode=0", s.request.From.GTIDs)
	}
	if _, err := s.conn.Execute(setup); err != nil {
		return err
	}
	command, err := s.request.command(mariaDB)
	if err != nil {
		return err
	}
	s.conn.ResetSequence()
	return s.conn.WritePacket(command)
}

// Next implements binlog.Events.
func (s *Stream) Next() ([]byte, error) {
	packet, err := s.nextPacket()
	switch {
	case err != nil:
		return nil, err
	case len(packet) == 0:
	case packet[0] == gomysql.OK_HEADER:
		return packet[1:], nil
	case packet[0] == gomysql.ERR_HEADER:
		return nil, serverError(s.conn.HandleErrorPacket(packet))
	case !s.request.Follow:
		return nil, io.EOF
	}
	return nil, ErrDisconnected // The server is shutting down.
}

// nextPacket returns a small packet where it lies in the buffer. go-mysql would copy it twice, which doubles the cost of an event.
func (s *Stream) nextPacket() ([]byte, error) {
	var joined []byte
	for {
		header, err := s.input.Peek(packetHeaderSize)
		if err != nil {
			return nil, err
		}
		size := int(le.Uint32(header) & 0xffffff) // The header's last byte is the packet's sequence number.
		if joined == nil && packetHeaderSize+size <= s.input.Size() {
			packet, err := s.input.Peek(packetHeaderSize + size)
			if err != nil {
				return nil, err
			}
			_, err = s.input.Discard(packetHeaderSize + size)
			return packet[packetHeaderSize:], err
		}
		if len(joined)+size > binlog.MaxEventSize {
			return nil, fmt.Errorf("%w: an event is over 1 GiB long", binlog.ErrCorrupt)
		}
		_, _ = s.input.Discard(packetHeaderSize) // This cannot fail, since Peek has buffered the header.
		joined = slices.Grow(joined, size)[:len(joined)+size]
		_, err = io.ReadFull(s.input, joined[len(joined)-size:])
		if err != nil || size < gomysql.MaxPayloadLen {
			return joined, err
		}
	}
}

// socket is the Stream's connection, once go-mysql has logged in and sent the dump command.
type socket struct{ *Stream }

func (s socket) Read(p []byte) (int, error) {
	if s.OnWait != nil {
		if err := s.OnWait(); err != nil {
			return 0, err
		}
	}
	_ = s.conn.SetReadDeadline(time.Now().Add(ReadTimeout)) // If the connection is closed, the read reports that.
	n, err := s.conn.Read(p)
	s.received += n
	if n == 0 && err != nil {
		return 0, ErrDisconnected
	}
	return n, nil
}

// ErrDisconnected says that a Stream's connection broke, was closed, or passed nothing for ReadTimeout.
var ErrDisconnected = errors.New("the connection was lost")

// Reader returns a Reader of the stream. The events are the Stream itself, or a wrapper around it.
func (s *Stream) Reader(events binlog.Events) *binlog.Reader {
	r := binlog.NewReader(events, "")
	if !s.request.ByGTID {
		r.SkipTo(s.request.From.File)
	}
	return r
}

// Close ends the connection.
func (s *Stream) Close() {
	s.release()
	s.conn.Close()
}

func serverError(err error) error {
	if e, ok := errors.AsType[*gomysql.MyError](err); ok {
		return &mysql.MySQLError{Number: e.Code, Message: e.Message}
	}
	return err
}

// unknownPlugin matches the two ways in which go-mysql says that it lacks an authentication plugin.
var unknownPlugin = regexp.MustCompile(`auth plugin (?:name )?'(\w+)'`)

// loginError explains an account that can run queries but cannot read the binlog, because that takes another client library.
func loginError(err error, user string) error {
	if err == nil {
		return nil
	}
	plugin := unknownPlugin.FindStringSubmatch(err.Error())
	if plugin != nil {
		return fmt.Errorf("truelag cannot read the binlog as %q, who logs in with the %s plugin;"+
			" use an account with mysql_native_password, caching_sha2_password or ed25519", user, plugin[1])
	}
	return serverError(err)
}
