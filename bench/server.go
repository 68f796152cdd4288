package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/internal/base/wording"
	"github.com/scopememory/scopememory/internal/core/repository"
)

func init() { register("server", benchServer) }

// benchServer measures durable decisions over REST: embedded, and then on a dolt sql-server with one daemon and with three.
func benchServer(ctx context.Context, env *environment) ([]row, error) {
	repo, err := newRepository(ctx, env.Dir, withEcho(env.Workload.Policy), echoUser)
	if err != nil {
		return nil, err
	}
	embedded, err := loadDaemons(ctx, repo, 1, env.callsInATurn())
	if err != nil {
		return nil, err
	}
	dsn, stop, err := startSQLServer(ctx, filepath.Join(env.Dir, "server"))
	defer stop()
	if err == nil {
		_, err = repository.Move(ctx, env.Dir, dsn, "")
	}
	if err != nil {
		return nil, err
	}
	var rows []row
	for _, daemons := range []int{1, 3} {
		shared, err := loadDaemons(ctx, repo, daemons, env.callsInATurn()/2)
		if err != nil {
			return rows, err
		}
		work := "Authorize on a sql-server, " + wording.Count(daemons, "daemon") + ", "
		rows = append(rows,
			row{Work: fmt.Sprint(work, manyClients, " clients"), Ours: shared.rate(), Peer: embedded.rate(), PeerName: "embedded"},
			row{Work: work + "one client", Ours: shared.latency(), Peer: embedded.latency(), PeerName: "embedded"})
	}
	return rows, nil
}

// loadDaemons starts some daemons, and spreads the clients over them.
func loadDaemons(ctx context.Context, repo repoFolder, daemons, calls int) (*contestant, error) {
	var urls []string
	for range daemons {
		url, stop, err := repo.serve()
		defer stop()
		urls = append(urls, url)
		if err != nil {
			return nil, err
		}
	}
	tokens, err := delegateEcho(ctx, repo)
	load := new(contestant)
	for i, token := range tokens {
		client := newPoster(urls[i%daemons]+"/v1/authorize", token, `"ordinal"`) // of the use
		client.body = fmt.Sprintf(`{"tool":%q,"arguments":%s}`, echoTool, echoArguments)
		err = errors.Join(err, load.add(ctx, client))
	}
	if err != nil {
		return nil, err
	}
	return load, takeTurns(ctx, calls, load)
}

// startSQLServer runs the stock dolt that SMCTL_DOLT names in a new folder, with no use of the network but its port.
// Call stop even after an error.
func startSQLServer(ctx context.Context, dir string) (dsn string, stop func(), err error) {
	const settings = `{"metrics.disabled":"true","versioncheck.disabled":"true"}`
	home := dir + "-home"
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", func() {}, err
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	server := exec.Command(os.Getenv("SMCTL_DOLT"), "sql-server", "--host", "127.0.0.1", "--port", port, "--loglevel", "fatal")
	server.Dir, server.Env = dir, append(os.Environ(), "DOLT_ROOT_PATH="+home, "DOLT_DISABLE_EVENT_FLUSH=1")
	err = errors.Join(listener.Close(), os.Mkdir(dir, 0o700), os.MkdirAll(filepath.Join(home, ".dolt"), 0o700),
		os.WriteFile(filepath.Join(home, ".dolt", "config_global.json"), []byte(settings), 0o600))
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		return "", func() {}, fmt.Errorf("starting the dolt that SMCTL_DOLT names, as `make bench` sets it: %w", err)
	}
	dsn, stop = "root@tcp(127.0.0.1:"+port+")/", func() { _, _ = server.Process.Kill(), server.Wait() }
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		store, err := dolt.Open(ctx, dolt.Location{DSN: dsn})
		if err == nil {
			return dsn, stop, store.Close()
		} else if time.Now().After(deadline) {
			return "", stop, err
		}
	}
}
