// Package oidc learns who a person is from an OpenID Connect provider.
package oidc

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	gooidc "github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/scopememory/scopememory/internal/base/safeurl"
	"github.com/scopememory/scopememory/rules"
)

// SecretVariable names the environment variable that holds the client's secret.
const SecretVariable = "SMCTL_OIDC_CLIENT_SECRET"

const timeout = 10 * time.Second

// Settings are the operator's. Without an issuer, OIDC is off.
type Settings struct {
	Issuer       string
	ClientID     string // which ID tokens must name as their audience
	ClientSecret string
}

// Provider is an identity provider. It is asked for its configuration on first
// use, so the daemon starts while it is down. It is safe for concurrent use.
type Provider struct {
	settings Settings
	client   *http.Client

	mu    sync.Mutex
	found *gooidc.Provider
}

// New returns nil if the settings name no provider.
func New(settings Settings) (*Provider, error) {
	if settings.Issuer == "" && settings.ClientID == "" {
		return nil, nil
	}
	issuer, err := url.Parse(settings.Issuer)
	if err != nil || settings.ClientID == "" || issuer.Host == "" || issuer.Scheme != "https" && issuer.Scheme != "http" {
		return nil, errors.New("OIDC needs both --oidc-issuer, an https URL, and --oidc-client-id")
	}
	if err := safeurl.Check(issuer); err != nil {
		return nil, fmt.Errorf("--oidc-issuer: %w", err)
	}
	client := &http.Client{Timeout: timeout, Transport: safeurl.Transport{Next: http.DefaultTransport}}
	return &Provider{settings: settings, client: client}, nil
}

func (p *Provider) discover(ctx context.Context) (*gooidc.Provider, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.found == nil {
		found, err := gooidc.NewProvider(gooidc.ClientContext(ctx, p.client), p.settings.Issuer)
		if err != nil {
			return nil, fmt.Errorf("the identity provider cannot be reached: %w", err)
		}
		p.found = found
	}
	return p.found, nil
}

// Identity is a user of the policy, as the provider vouches for them.
type Identity struct {
	User string
	// Evidence names the provider and its own id for the person.
	Evidence string
	nonce    string
}

// Identify verifies an ID token, and finds the active user whose `email` is its
// verified address. A token that is not good enough is rules.ErrRefused.
func (p *Provider) Identify(ctx context.Context, policy *rules.Policy, idToken string) (Identity, error) {
	provider, err := p.discover(ctx)
	if err != nil {
		return Identity{}, err
	}
	token, err := provider.Verifier(&gooidc.Config{ClientID: p.settings.ClientID}).Verify(ctx, idToken)
	if err != nil {
		return Identity{}, rules.Refusef("the ID token is not valid: %.300s", err)
	}
	var claims struct {
		Email    string `json:"email"`
		Verified bool   `json:"email_verified"`
	}
	if token.Claims(&claims) != nil || claims.Email == "" || !claims.Verified {
		return Identity{}, rules.Refusef("the ID token must have `email`, and `email_verified` set to true")
	}
	for name, user := range policy.Users {
		// Equal lengths keep a look-alike, such as the Kelvin sign, from folding to a plain letter.
		if len(user.Email) == len(claims.Email) && strings.EqualFold(user.Email, claims.Email) && !user.Disabled {
			return Identity{User: name, Evidence: token.Issuer + " " + token.Subject, nonce: token.Nonce}, nil
		}
	}
	return Identity{}, rules.Refusef("no active user has the address %.200q; add it as their `email`", claims.Email)
}

func (p *Provider) config(ctx context.Context, callback string) (*oauth2.Config, error) {
	provider, err := p.discover(ctx)
	if err != nil {
		return nil, err
	}
	tokenURL, err := url.Parse(provider.Endpoint().TokenURL)
	if err == nil {
		err = safeurl.Check(tokenURL)
	}
	if err != nil {
		return nil, fmt.Errorf("the identity provider's token endpoint: %w", err)
	}
	return &oauth2.Config{
		ClientID: p.settings.ClientID, ClientSecret: p.settings.ClientSecret, Endpoint: provider.Endpoint(),
		RedirectURL: callback, Scopes: []string{gooidc.ScopeOpenID, "email"},
	}, nil
}

// Attempt is one browser's sign-in. Keep it where only that browser can present
// it, and compare State with the callback's before calling Finish.
type Attempt struct{ State, Nonce, Verifier string }

// Begin returns where to send a browser to sign in.
func (p *Provider) Begin(ctx context.Context, callback string) (location string, attempt Attempt, err error) {
	config, err := p.config(ctx, callback)
	if err != nil {
		return "", Attempt{}, err
	}
	attempt = Attempt{State: oauth2.GenerateVerifier(), Nonce: oauth2.GenerateVerifier(), Verifier: oauth2.GenerateVerifier()}
	return config.AuthCodeURL(attempt.State, gooidc.Nonce(attempt.Nonce), oauth2.S256ChallengeOption(attempt.Verifier)), attempt, nil
}

// Finish redeems the code with which the browser came back.
func (p *Provider) Finish(ctx context.Context, policy *rules.Policy, callback, code string, attempt Attempt) (Identity, error) {
	config, err := p.config(ctx, callback)
	if err != nil {
		return Identity{}, err
	}
	tokens, err := config.Exchange(gooidc.ClientContext(ctx, p.client), code, oauth2.VerifierOption(attempt.Verifier))
	if err != nil {
		return Identity{}, rules.Refusef("the identity provider did not accept the sign-in; try again")
	}
	idToken, _ := tokens.Extra("id_token").(string)
	identity, err := p.Identify(ctx, policy, idToken)
	if err == nil && identity.nonce != attempt.Nonce {
		return Identity{}, rules.Refusef("the ID token is for another sign-in; try again")
	}
	return identity, err
}
