// Package remote reads the binlog of a live server.
package remote

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/go-sql-driver/mysql"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/server"
)

// Request says what to ask a server for.
type Request struct {
	// From is the last of what is not wanted: its GTIDs if ByGTID, else its File.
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
	heartbeat = time.Second
	// Silence is how long a Stream waits for a server that owes it a heartbeat every second.
	Silence = 30 * time.Second
)

// Stream yields the events of a live server over one connection. It never reconnects:
// only its user knows from where. A server's errors are the driver's *mysql.MySQLError.
//
// It uses go-mysql's client but not its syncer, which allocates four times for each event,
// cannot stop at the end of the log by GTID, and kills a connection id when it closes.
type Stream struct {
	// OnWait, if set, is called whenever Next may have to wait for the server. Next returns its error.
	OnWait func() error

	conn    *client.Conn
	release func() bool
	input   *bufio.Reader
	request Request
}

// Dial connects and asks for the binlog. The stream is closed when ctx ends.
func Dial(ctx context.Context, source server.Options, request Request) (*Stream, error) {
	if err := binlog.CheckOffsets(request.From.File); err != nil && !request.ByGTID {
		return nil, err
	}
	s := &Stream{request: request}
	config, err := source.Negotiate(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.connect(ctx, source, config); err != nil {
		return nil, err
	}
	if err := s.ask(); err != nil {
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
			c.ReadTimeout, c.WriteTimeout = Silence, Silence
			c.SetTLSConfig(config)
			c.SetAttributes(map[string]string{"program_name": "truelag", "_client_role": "binary_log_listener"})
			return nil
		})
	if err != nil && s.release != nil {
		s.release()
	}
	return loginError(err, source.User)
}

func (s *Stream) ask() error {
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

// command returns the dump command, with room for the packet's header.
func (r Request) command(mariaDB bool) ([]byte, error) {
	var flags uint16
	if !r.Follow {
		flags = replication.BINLOG_DUMP_NON_BLOCK
	}
	if mariaDB && r.Follow {
		flags |= replication.BINLOG_SEND_ANNOTATE_ROWS_EVENT // see Cause
	}
	packet, file := make([]byte, 4), r.From.File
	if r.ByGTID && !mariaDB {
		set, err := gomysql.ParseMysqlGTIDSet(r.From.GTIDs.String())
		if err != nil {
			return nil, err
		}
		encoded := set.Encode()
		packet = le.AppendUint16(append(packet, gomysql.COM_BINLOG_DUMP_GTID), flags)
		packet = le.AppendUint32(le.AppendUint32(packet, r.ServerID), 0) // no file name
		packet = le.AppendUint32(le.AppendUint64(packet, uint64(len(binlog.Magic))), uint32(len(encoded)))
		return append(packet, encoded...), nil
	}
	if r.ByGTID {
		file = position.File{}
	}
	if file.Offset < uint64(len(binlog.Magic)) || file.Offset > math.MaxUint32 {
		file.Offset = uint64(len(binlog.Magic)) // the command has 32 bits for it; the Reader passes over the rest
	}
	packet = le.AppendUint32(append(packet, gomysql.COM_BINLOG_DUMP), uint32(file.Offset))
	packet = le.AppendUint32(le.AppendUint16(packet, flags), r.ServerID)
	return append(packet, file.Name...), nil
}

// Next implements Events.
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
	return nil, ErrDisconnected // the server is shutting down
}

// nextPacket returns a small packet where it lies in the buffer. go-mysql would copy it twice, which doubles the cost of an event.
func (s *Stream) nextPacket() ([]byte, error) {
	var joined []byte
	for {
		header, err := s.input.Peek(4)
		if err != nil {
			return nil, err
		}
		size := int(le.Uint32(header) & 0xffffff) // its last byte numbers the packet
		if joined == nil && 4+size <= s.input.Size() {
			packet, err := s.input.Peek(4 + size)
			if err != nil {
				return nil, err
			}
			_, err = s.input.Discard(4 + size)
			return packet[4:], err
		}
		if len(joined)+size > binlog.MaxEventSize {
			return nil, fmt.Errorf("%w: an event is over 1 GiB long", binlog.ErrCorrupt)
		}
		_, _ = s.input.Discard(4) // it is in the buffer
		joined = slices.Grow(joined, size)[:len(joined)+size]
		if _, err := io.ReadFull(s.input, joined[len(joined)-size:]); err != nil || size < gomysql.MaxPayloadLen {
			return joined, err
		}
	}
}

// socket is the Stream's connection, once go-mysql has logged in and asked.
type socket struct{ *Stream }

func (s socket) Read(p []byte) (int, error) {
	if s.OnWait != nil {
		if err := s.OnWait(); err != nil {
			return 0, err
		}
	}
	_ = s.conn.SetReadDeadline(time.Now().Add(Silence)) // if it is closed, the read says so
	n, err := s.conn.Read(p)
	if n == 0 && err != nil {
		return 0, ErrDisconnected
	}
	return n, nil
}

// ErrDisconnected says that a Stream's connection broke, was closed, or passed nothing for Silence.
var ErrDisconnected = errors.New("the connection was lost")

// Reader returns a Reader of the stream, or of events that pass the stream's on.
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

// Locate proves that no transaction spans a place in a server's binlog, and returns the GTIDs before it.
func Locate(ctx context.Context, source server.Options, place position.File) (position.Set, error) {
	return readFile(ctx, source, place.Name, func(r *binlog.Reader) (position.Set, error) { return r.Locate(place) })
}

// ReadHead reads the start of one of a server's binlog files. The name "" means the oldest that it still has.
func ReadHead(ctx context.Context, source server.Options, name string) (binlog.Head, error) {
	return readFile(ctx, source, name, (*binlog.Reader).Head)
}

func readFile[T any](ctx context.Context, source server.Options, name string, read func(*binlog.Reader) (T, error)) (result T, err error) {
	stream, err := Dial(ctx, source, Request{From: position.Position{File: position.File{Name: name}}})
	if err != nil {
		return result, err
	}
	defer stream.Close()
	reader := stream.Reader(stream)
	defer reader.Close()
	return read(reader)
}

// unknownPlugin matches the two ways in which go-mysql says that it lacks an authentication plugin.
var unknownPlugin = regexp.MustCompile(`auth plugin (?:name )?'(\w+)'`)

// loginError explains an account that can run queries but cannot read the binlog, because that takes another client library.
func loginError(err error, user string) error {
	if err == nil {
		return nil
	}
	if plugin := unknownPlugin.FindStringSubmatch(err.Error()); plugin != nil {
		return fmt.Errorf("truelag cannot read the binlog as %q, who logs in with the %s plugin;"+
			" use an account with mysql_native_password, caching_sha2_password or ed25519", user, plugin[1])
	}
	return serverError(err)
}
