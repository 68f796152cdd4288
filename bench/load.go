package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

const manyClients = 64

// callsInATurn counts those of all clients.
func (env *environment) callsInATurn() int { return max(int(6400*env.Factor), 10*manyClients) }

// contestant is a server's clients, and what they measured.
type contestant struct {
	clients   []*poster
	rates     []float64
	latencies []time.Duration
}

// add takes a client, once it has made a first call.
func (c *contestant) add(ctx context.Context, client *poster) error {
	c.clients = append(c.clients, client)
	return client.call(ctx)
}

func (c *contestant) rate() figure    { return amount(median(c.rates), "calls/s") }
func (c *contestant) latency() figure { return took(median(c.latencies)) }

// takeTurns measures the contestants in turn, five times, so that a slow spell of the machine falls on all.
func takeTurns(ctx context.Context, calls int, contestants ...*contestant) error {
	for range 5 {
		for _, c := range contestants {
			if err := c.timeAll(ctx, calls); err != nil {
				return err
			}
			if err := c.timeOne(ctx, calls/8); err != nil {
				return err
			}
		}
	}
	return nil
}

// timeAll measures the rate of all clients at once.
func (c *contestant) timeAll(ctx context.Context, calls int) error {
	var group errgroup.Group
	each, start := calls/len(c.clients), time.Now()
	for _, client := range c.clients {
		group.Go(func() (err error) {
			for i := 0; i < each && err == nil; i++ {
				err = client.call(ctx)
			}
			return err
		})
	}
	err := group.Wait()
	c.rates = append(c.rates, float64(each*len(c.clients))/time.Since(start).Seconds())
	return err
}

// timeOne measures each call of one client.
func (c *contestant) timeOne(ctx context.Context, calls int) error {
	for range calls {
		start := time.Now()
		if err := c.clients[0].call(ctx); err != nil {
			return err
		}
		c.latencies = append(c.latencies, time.Since(start))
	}
	return nil
}

// callNumber, in a client's body, stands for the count of its calls.
const callNumber = "#"

// poster is a client that posts ready-made JSON, so that the cores go to what is measured.
type poster struct {
	url, body string
	success   []byte // is in the reply to a call that ran
	header    http.Header
	transport *http.Transport
	calls     int
}

func newPoster(url, token, success string) *poster {
	c := &poster{
		url:       url,
		success:   []byte(success),
		transport: pooledTransport(),
		header:    http.Header{"Content-Type": {"application/json"}},
	}
	if token != "" {
		c.header.Set("Authorization", "Bearer "+token)
	}
	return c
}

func (c *poster) call(ctx context.Context) error {
	c.calls++
	_, reply, err := c.post(ctx, strings.Replace(c.body, callNumber, strconv.Itoa(c.calls), 1))
	if err == nil && (!bytes.Contains(reply, c.success) || bytes.Contains(reply, []byte("isError"))) {
		return fmt.Errorf("a call to %s did not run: %.300s", c.url, reply)
	}
	return err
}

func (c *poster) post(ctx context.Context, body string) (http.Header, []byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, strings.NewReader(body))
	if err != nil {
		return nil, nil, err
	}
	request.Header = c.header
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	return response.Header, reply, err
}
