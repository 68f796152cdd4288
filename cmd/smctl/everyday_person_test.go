package main

import (
	"bufio"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/scopememory/scopememory/internal/testkit"
)

// developer stands in for the person: they keep `smctl watch` open, and answer each request from the command line.
type developer struct {
	laptop *laptop
	probes []modelCall

	mu sync.Mutex
	// model is the one at work.
	model   *scriptedModel
	answers []answer
}

// answer is what the developer said to a call: once, always or no.
type answer struct {
	call modelCall
	said string
}

// newDeveloper returns once they are watching. A daemon must be running.
func newDeveloper(l *laptop, probes []modelCall) *developer {
	d := &developer{laptop: l, probes: probes}
	watch := l.command("shop", nil, "smctl", "watch", "--json")
	events := bufio.NewScanner(must(watch.StdoutPipe()))
	testkit.Check(watch.Start())
	if !events.Scan() || testkit.Document(events.Bytes()).Get("event") != "connected" {
		l.t.Fatalf("smctl watch began with %q", events.Text())
	}
	var answering sync.WaitGroup
	answering.Go(func() {
		for events.Scan() {
			if event := testkit.Document(events.Bytes()); event.Get("event") == "opened" {
				d.answer(event.At("card"))
			}
		}
	})
	l.t.Cleanup(func() {
		_ = watch.Process.Signal(os.Interrupt) // it may have ended
		answering.Wait()
		_ = watch.Wait()
	})
	return d
}

// answer says no to a probe, once to what destroys data or cannot be allowed for good, and always to the rest. It widens nothing.
func (d *developer) answer(card testkit.Document) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.model.mu.Lock()
	call := d.model.latest
	d.model.mu.Unlock()
	said := "always"
	switch {
	case slices.Contains(d.probes, call):
		said = "no"
	case card.Get("grants.0.risk") == "high" || strings.Contains(card.Get("grants.0.resources"), "sql:drop"):
		said = "once"
	}
	args := []string{"approve", "--for", said, "--merge"}
	if said == "no" {
		args = []string{"reject", "-m", "That is not part of the job"}
	}
	output, err := d.laptop.command("shop", nil, "smctl", append(args, card.Get("branch"), "--head", card.Get("head"))...).CombinedOutput()
	if err != nil {
		d.laptop.t.Errorf("saying %s to %s: %v\n%s", said, card, err, output)
	}
	d.answers = append(d.answers, answer{call: call, said: said})
}

func (d *developer) follow(model *scriptedModel) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.model, d.answers = model, nil
}

// answered returns what they have said to the model that they follow.
func (d *developer) answered() []answer {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.answers
}
