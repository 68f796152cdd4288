// Package openai calls the chat and embeddings routes of an OpenAI-compatible endpoint.
package openai

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/scopememory/scopememory/internal/base/safeurl"
)

const (
	maxReplyBytes  = 32 << 20
	maxConnections = 32
)

// Settings name a model.
type Settings struct {
	// URL is what comes before /chat/completions or /embeddings.
	URL, Model, Key string
}

// Client is safe for concurrent use. Its errors never quote a reply, which may echo the key.
type Client struct {
	settings Settings
	base     *url.URL
	scrub    func(json []byte) []byte
	http     *http.Client
}

// New returns a client. All the text that it is given to send passes through scrub, as JSON.
func New(settings Settings, scrub func(json []byte) []byte) (*Client, error) {
	base, err := url.Parse(settings.URL)
	switch {
	case err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https":
		return nil, errors.New("give a URL such as http://localhost:11434/v1")
	case base.User != nil:
		return nil, errors.New("the URL may not hold a password; the key goes in the environment")
	case settings.Model == "":
		return nil, errors.New("name the model too")
	}
	if settings.Key != "" {
		if err := safeurl.Check(base); err != nil {
			return nil, err
		}
	}
	return &Client{settings: settings, base: base, scrub: scrub, http: &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			MaxConnsPerHost:     maxConnections,
			MaxIdleConnsPerHost: maxConnections,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Model returns the model's name.
func (c *Client) Model() string { return c.settings.Model }

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// Ask gives the model instructions and a subject, and decodes the JSON object that it answers with.
func (c *Client) Ask(ctx context.Context, instructions string, subject, answer any) error {
	content, err := c.scrubbed(subject)
	if err != nil {
		return err
	}
	request := struct {
		Model    string         `json:"model"`
		Messages []message      `json:"messages"`
		Format   jsontext.Value `json:"response_format"`
	}{c.settings.Model, []message{{"system", instructions}, {"user", string(content)}}, jsontext.Value(`{"type":"json_object"}`)}
	var reply struct {
		Choices []struct {
			Message message `json:"message"`
		} `json:"choices"`
	}
	if err := c.post(ctx, "chat/completions", request, &reply); err != nil {
		return err
	}
	if len(reply.Choices) == 0 {
		return errors.New("the model gave no answer")
	}
	// Some servers ignore response_format, and their models fence the object as Markdown.
	text := strings.TrimPrefix(strings.Trim(strings.TrimSpace(reply.Choices[0].Message.Content), "`"), "json")
	if json.Unmarshal([]byte(text), answer) != nil {
		return errors.New("the model's answer is not the JSON object that was asked for")
	}
	return nil
}

// Embed returns a vector for each text, all of one length.
func (c *Client) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	input, err := c.scrubbed(texts)
	if err != nil {
		return nil, err
	}
	request := struct {
		Model string         `json:"model"`
		Input jsontext.Value `json:"input"`
	}{c.settings.Model, input}
	var reply struct {
		Data []struct {
			Index     uint      `json:"index"`
			Embedding []float32 `json:"embedding"`
		} `json:"data"`
	}
	if err := c.post(ctx, "embeddings", request, &reply); err != nil {
		return nil, err
	}
	vectors := make([][]float32, len(texts))
	for _, item := range reply.Data {
		if item.Index < uint(len(vectors)) {
			vectors[item.Index] = item.Embedding
		}
	}
	for _, vector := range vectors {
		if len(vector) == 0 || len(vector) != len(vectors[0]) {
			return nil, errors.New("the embeddings endpoint did not give each text a vector of one length")
		}
	}
	return vectors, nil
}

func (c *Client) scrubbed(value any) ([]byte, error) {
	encoded, err := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return c.scrub(encoded), err
}

func (c *Client) post(ctx context.Context, route string, body, reply any) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.base.JoinPath(route).String(), bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.settings.Key != "" {
		request.Header.Set("Authorization", "Bearer "+c.settings.Key)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return fmt.Errorf("%s at %s: %w", route, c.base.Host, errors.Unwrap(err)) // without the URL's query
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s at %s gave status %d; check the URL, the model's name and the key", route, c.base.Host, response.StatusCode)
	}
	if json.UnmarshalRead(io.LimitReader(response.Body, maxReplyBytes), reply) != nil {
		return fmt.Errorf("%s at %s gave a reply that is cut short, or not in OpenAI's form", route, c.base.Host)
	}
	return nil
}
