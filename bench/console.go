package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"time"

	"github.com/scopememory/scopememory/internal/core/authority"
	"github.com/scopememory/scopememory/internal/core/grants"
	"github.com/scopememory/scopememory/internal/daemon"
	"github.com/scopememory/scopememory/internal/host/demo"
	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/internal/workload"
	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/review/identity"
	"github.com/scopememory/scopememory/rules"
)

func init() { register("console", benchConsole) }

const (
	consoleTarget   = 3
	consoleStarts   = 3
	consoleRounds   = 31
	busyRounds      = 7
	waitingRequests = 100

	pageWork     = "Console: "
	busyViewWork = "Console, after new records: "
	// These have no target, since they wait for work that grows with history.
	firstViewWork = "Console, first view: "
)

// view is a page as one person sees it.
type view struct {
	name, path string
	browser    *http.Client
}

// tour is a site with its pages.
type tour struct {
	*site
	views []view
}

func benchConsole(ctx context.Context, env *environment) ([]row, error) {
	rows, err := compareSites(ctx, env, func(small, large *site) {
		tours := []tour{small.tour(), large.tour()}
		large.time("", func() error { return large.leaveWaiting(env.Workload) })
		if small.err == nil && large.err == nil {
			visit(tours)
		}
	})
	for i := range rows {
		rows[i].PeerName = "on the demo"
		if !strings.HasPrefix(rows[i].Work, firstViewWork) {
			rows[i].AtMost = consoleTarget
		}
	}
	return rows, err
}

func visit(tours []tour) {
	inTurns := func(work string, rounds int, before func(*site)) {
		for i := range tours[0].views {
			for range rounds {
				for _, t := range tours {
					before(t.site)
					t.show(work, t.views[i])
				}
			}
		}
	}
	for range consoleStarts {
		for _, t := range tours {
			t.time("", t.restart)
		}
		inTurns(firstViewWork, 1, func(*site) {})
	}
	inTurns(pageWork, consoleRounds, func(*site) {})
	inTurns(busyViewWork, busyRounds, func(s *site) { s.time("", s.runSession) })
}

func (s *site) show(work string, v view) {
	s.time(work+v.name, func() error { return s.awaitWhole(v) })
}

func (s *site) restart() (err error) {
	err = s.stop()
	if err == nil {
		s.daemon, err = daemon.Start(s.ctx, daemon.Options{Dir: string(s.repoFolder), Listen: "127.0.0.1:0"})
	}
	return err
}

func (s *site) as(user string) identity.Actor {
	return identity.Vouched{Keys: s.daemon.Authority.Keys, User: user, Method: authority.ByConsoleLink, Evidence: "bench"}
}

// runSession leaves each sort of record, and moves main: a session waits for an approval, makes its call and ends.
func (s *site) runSession() error {
	a := testkit.Of(s.daemon)
	session, err := a.Grants.Start(
		s.ctx,
		rules.Delegation{User: "sales-rep", Team: "sales", Agent: "renewal-bot", Goal: "Prepare a renewal", Recipe: "renewal-prep"},
	)
	if err != nil {
		return err
	}
	search := grants.Attempt{Tool: "slack.search_messages", Arguments: []byte(`{"channel": "sales-accounts"}`)}
	result, err := a.Grants.Authorize(s.ctx, session.ID, search)
	if result.Request == nil {
		return cmp.Or(err, errors.New("the call opened no request"))
	}
	_, approveErr := a.Gate.Approve(s.ctx, result.Request.Branch(), review.Ruling{}, s.as("sales-lead"))
	_, mergeErr := a.Gate.Merge(s.ctx, result.Request.Branch(), review.Seen{}, s.as("sales-lead"), nil)
	_, err = a.Grants.Authorize(s.ctx, session.ID, search)
	return errors.Join(approveErr, mergeErr, err, a.Grants.SetStatus(s.ctx, session.ID, rules.Ended, "sales-rep"))
}

// leaveWaiting makes the workload's first calls again, now, until they have opened enough requests.
func (s *site) leaveWaiting(w *workload.Workload) error {
	service, requests := s.daemon.Authority.Grants, map[string]bool{}
	var sessions [workload.Lanes]*rules.Session
	for call := range w.Calls() {
		var err error
		if was := call.Session; call.First {
			delegation := rules.Delegation{User: was.User, Team: was.Team, Agent: was.Agent(), Goal: was.Goal, Recipe: was.Recipe}
			sessions[call.Lane], err = service.Start(s.ctx, delegation)
			if err != nil && !errors.Is(err, rules.ErrRefused) {
				return err
			}
		}
		if sessions[call.Lane] == nil { // the workload has disabled users and agents
			continue
		}
		result, err := service.Authorize(s.ctx, sessions[call.Lane].ID, grants.Attempt{Tool: call.Tool, Arguments: call.Arguments})
		if result.Request != nil {
			requests[result.Request.ID] = true
		}
		if err != nil || len(requests) == waitingRequests {
			return err
		}
	}
	return nil
}

// tour adds the demo's sessions and proposals, and lists the pages. Those about one
// team, session or proof take the oldest session that has a recipe: on the large site, the workload's.
func (s *site) tour() tour {
	t := tour{site: s}
	s.time("", func() error {
		d := &demo.Demo{Dir: string(s.repoFolder), Daemon: s.daemon}
		if err := d.Populate(s.ctx); err != nil {
			return err
		}
		reviewer, reviewerErr := s.signIn(d, "reviewer")
		approver, approverErr := s.signIn(d, "sales-lead")
		session, proof, err := s.oldestCall()
		team := "?team=" + session.Team
		t.views = []view{
			{"inbox of an approver", "/", approver},
			{"inbox of a reviewer", "/", reviewer},
			{"proposals", "/proposals", reviewer},
			{"a proposal", "/proposals/price-list", reviewer},
			{"a replayed call", "/compare/" + proof + "?branch=price-list", reviewer},
			{
				"sessions",
				"/sessions",
				reviewer,
			},
			{"a team's sessions", "/sessions" + team, reviewer},
			{"a session", "/sessions/" + session.ID, reviewer},
			{
				"decisions",
				"/decisions",
				reviewer,
			},
			{"a team's decisions", "/decisions" + team, reviewer},
			{"a search", "/decisions?q=nothing+matches", reviewer},
			{
				"a proof",
				"/proofs/" + proof,
				reviewer,
			},
			{"recipes", "/recipes", reviewer},
			{"a recipe", "/recipes/" + session.Recipe, reviewer},
			{"charts", "/charts", reviewer},
			{"what if", "/whatif", reviewer},
			{"a team's charts", "/charts" + team, reviewer},
			{"a team's replay of a proposal", "/proposals/price-list" + team, reviewer},
		}
		return errors.Join(reviewerErr, approverErr, err)
	})
	return t
}

func (s *site) oldestCall() (session proofs.SessionRow, proof string, err error) {
	store := s.daemon.Repo.Store
	err = store.Sessions(s.ctx, proofs.SessionFilter{Limit: workload.Lanes}, func(row proofs.SessionRow) error {
		records, err := store.Records(s.ctx, row.ID)
		for _, record := range records {
			if proof == "" && row.Recipe != "" && record.Decision != nil {
				session, proof = row, record.ID()
			}
		}
		return err
	})
	return session, proof, err
}

func (s *site) signIn(d *demo.Demo, user string) (*http.Client, error) {
	link, err := d.Link(s.ctx, user)
	if err != nil {
		return nil, err
	}
	jar, _ := cookiejar.New(nil) // it never fails
	browser := &http.Client{Jar: jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := browser.PostForm(link.URL, url.Values{})
	if err != nil {
		return nil, err
	}
	return browser, response.Body.Close()
}

// awaitWhole loads a page, and again for as long as it says that work goes on.
func (s *site) awaitWhole(v view) error {
	for ; s.ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		response, err := v.browser.Get(s.daemon.Authority.URL + v.path)
		if err != nil {
			return err
		}
		page, err := io.ReadAll(response.Body)
		err = errors.Join(err, response.Body.Close())
		if err != nil || response.StatusCode != http.StatusOK {
			return errors.Join(err, fmt.Errorf("%s: %s", v.path, response.Status))
		}
		if !strings.Contains(string(page), `aria-busy="true"`) {
			return nil
		}
	}
	return s.ctx.Err()
}
