// Package dolt stores the policy and the ledger in two Dolt databases, embedded
// or on a dolt sql-server. It is the only package that speaks SQL.
//
// It checks no approvals: whatever is committed can be read. Package review
// decides which commits count.
package dolt

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"
	embedded "github.com/dolthub/driver/v2"
	"github.com/go-sql-driver/mysql"

	_ "github.com/scopememory/scopememory/dolt/internal/notelemetry" // must be linked wherever the driver is
)

// Format is the version of both databases' layout, and of the records in them.
const Format = 1

// Errors that callers react to.
var (
	// ErrNotFound means that there is no such branch, commit or record.
	ErrNotFound = errors.New("not found")
	// ErrConflict means that another writer got there first. Read again, then retry.
	ErrConflict = errors.New("another writer changed it first")
)

const (
	committerName  = "smctl"
	committerEmail = "smctl@scopememory.invalid"
	maxIdle        = 8
)

// Location says where the databases are: on the server that DSN names, or else in Dir.
type Location struct {
	Dir string
	DSN string
}

// Store is an open pair of databases. It is safe for concurrent use.
type Store struct {
	db     *sql.DB
	shared bool
	dir    string // of embedded databases
	first  string // the policy's first commit, from Create or RepositoryKey

	// The embedded driver never reuses a pooled connection, so the store keeps its own.
	idle chan *sql.Conn
	// inUse is held for reading with each connection, so that maintenance can have none open.
	inUse sync.RWMutex

	snapshots snapshotCache
	backlog   backlog
}

// Open connects to the databases, which need not exist yet.
func Open(ctx context.Context, at Location) (*Store, error) {
	s := &Store{shared: at.DSN != "", idle: make(chan *sql.Conn, maxIdle)}
	if s.shared {
		config, err := mysql.ParseDSN(at.DSN)
		if err != nil {
			return nil, fmt.Errorf("the DSN must look like user:password@tcp(host:3306)/: %w", err)
		}
		config.DBName, config.InterpolateParams, config.ParseTime, config.Logger = "", true, true, &mysql.NopLogger{}
		if config.Timeout == 0 {
			config.Timeout = 3 * time.Second
		}
		connector, err := mysql.NewConnector(config)
		if err != nil {
			return nil, err
		}
		s.db = sql.OpenDB(connector)
		s.db.SetMaxIdleConns(0) // a session's branch must not outlive its use
	} else {
		dir, err := filepath.Abs(at.Dir) // the driver applies a relative path twice
		if err == nil {
			err = ensureDoltHome(dir)
		}
		if err != nil {
			return nil, err
		}
		// Without a back-off, the driver opens a locked database read-only and says nothing.
		connector, err := embedded.NewConnector(embedded.Config{
			Directory: dir, CommitName: committerName, CommitEmail: committerEmail,
			BackOff: backoff.WithMaxRetries(backoff.NewConstantBackOff(100*time.Millisecond), 10),
		})
		if err != nil {
			return nil, err
		}
		s.db, s.dir = sql.OpenDB(connector), dir
	}
	if err := s.db.PingContext(context.WithoutCancel(ctx)); err != nil {
		return nil, errors.Join(fmt.Errorf("opening Dolt: %w", err), s.db.Close())
	}
	if s.backlog.journal.dir = s.dir; !s.shared {
		if err := s.recoverJournal(ctx); err != nil {
			s.dropIdle()
			return nil, errors.Join(err, s.db.Close())
		}
	}
	return s, nil
}

// ensureDoltHome gives Dolt a folder for its own settings where the account has
// no home, as in a container or under systemd. It crashes without one.
func ensureDoltHome(dir string) error {
	home, _ := os.UserHomeDir()
	if home = cmp.Or(os.Getenv("DOLT_ROOT_PATH"), home); home != "" {
		if err := os.Mkdir(filepath.Join(home, ".dolt"), 0o700); err == nil || errors.Is(err, os.ErrExist) {
			return nil
		}
	}
	home = filepath.Join(dir, "dolt", "home") // two deep, or Dolt takes it for a database
	return errors.Join(os.MkdirAll(home, 0o700), os.Setenv("DOLT_ROOT_PATH", home))
}

// Shared reports whether other processes may write to the databases too.
func (s *Store) Shared() bool { return s.shared }

// Close waits for queries to finish and releases the databases.
func (s *Store) Close() error {
	drainErr := s.closeBacklog()
	s.inUse.Lock()
	defer s.inUse.Unlock()
	s.dropIdle()
	if err := s.db.Close(); !errors.Is(err, context.Canceled) { // how the engine reports that its workers stopped
		return errors.Join(drainErr, err)
	}
	return drainErr
}

func (s *Store) dropIdle() {
	for {
		select {
		case conn := <-s.idle:
			_ = conn.Close() // nothing is pending on an idle connection
		default:
			return
		}
	}
}

// session is one connection, for the length of one job.
type session struct {
	ctx  context.Context
	conn *sql.Conn
}

// connect opens a connection on a database, or on `<database>/<branch>`.
func (s *Store) connect(ctx context.Context, database string) (*sql.Conn, error) {
	connectCtx := ctx
	if !s.shared { // the embedded driver keeps this context for the connection's life
		connectCtx = context.Background()
	}
	conn, err := s.db.Conn(connectCtx)
	if err != nil || database == "" {
		return conn, err
	}
	if _, err := conn.ExecContext(ctx, "USE `"+database+"`"); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// with runs a job on a kept connection to the policy database. The job must
// leave no state on it, and must not call the store again.
func (s *Store) with(ctx context.Context, job func(session) error) error {
	if err := s.drain(); err != nil {
		return err
	}
	return s.withConnection(ctx, job)
}

// withConnection is with, on a ledger that may lack the backlog.
func (s *Store) withConnection(ctx context.Context, job func(session) error) (err error) {
	s.inUse.RLock()
	defer s.inUse.RUnlock()
	var conn *sql.Conn
	select {
	case conn = <-s.idle:
	default:
		if conn, err = s.connect(ctx, "policy"); err != nil {
			return err
		}
	}
	if err = job(session{ctx, conn}); err == nil {
		select {
		case s.idle <- conn:
			return nil
		default:
		}
	} else if errors.Is(err, mysql.ErrInvalidConn) || errors.Is(err, sql.ErrConnDone) {
		s.dropIdle() // the server went away, and took the others too
	}
	_ = conn.Close() // the job's own result is the one that matters
	return err
}

// on runs a job on a connection of its own, which is closed afterwards.
func (s *Store) on(ctx context.Context, database string, job func(session) error) error {
	if err := s.drain(); err != nil {
		return err
	}
	s.inUse.RLock()
	defer s.inUse.RUnlock()
	conn, err := s.connect(ctx, database)
	if err != nil {
		return err
	}
	defer conn.Close()
	return job(session{ctx, conn})
}

func (q session) exec(query string, args ...any) error {
	_, err := q.conn.ExecContext(q.ctx, query, args...)
	return err
}

// each runs a query, scans every row into the targets, and calls visit after each.
func (q session) each(query string, args, targets []any, visit func() error) error {
	rows, err := q.conn.QueryContext(q.ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return errors.Join(rows.Err(), rows.Close())
}

// one scans a query's only row, or returns ErrNotFound.
func (q session) one(query string, args []any, targets ...any) error {
	found := false
	if err := q.each(query, args, targets, func() error { found = true; return nil }); err != nil || found {
		return err
	}
	return ErrNotFound
}

// transaction runs a job whose writes land together or not at all.
func (q session) transaction(job func() error) error {
	if err := q.exec("START TRANSACTION"); err != nil {
		return err
	}
	if err := job(); err != nil {
		return errors.Join(err, q.exec("ROLLBACK"))
	}
	return q.exec("COMMIT")
}

func values(args ...any) []any { return args }

// Exclusively runs a job while no other process that uses the databases runs one
// under the same name. Embedded databases have no other process.
func (s *Store) Exclusively(ctx context.Context, name string, job func() error) error {
	if !s.shared {
		return job()
	}
	conn, err := s.connect(ctx, "")
	if err != nil {
		return err
	}
	defer conn.Close() // which releases the lock
	var held sql.NullInt64
	if err := (session{ctx, conn}).one("SELECT GET_LOCK(?, 30)", values("scopememory."+name), &held); err != nil {
		return err
	}
	if held.Int64 != 1 {
		return fmt.Errorf("another daemon has held the %s lock for 30s; try again", name)
	}
	return job()
}
