package oauth

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	protocol "github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"

	"github.com/scopememory/scopememory/internal/daemon/api"
	"github.com/scopememory/scopememory/rules/secrets"
)

// Limits on what a client registers.
const (
	maxRedirects     = 5
	maxRedirectBytes = 500
	maxNameBytes     = 100
)

// client is a program that registered itself (RFC 7591). Anyone may, so its name
// proves nothing: only a person's consent gives it access.
type client struct {
	Name      string   `json:"client_name,omitzero"`
	Redirects []string `json:"redirect_uris"`
	// Instance tells apart clients that registered the same details.
	Instance string `json:"instance,omitzero"`

	id string
}

type registration struct {
	ID            string                  `json:"client_id"`
	Name          string                  `json:"client_name,omitzero"`
	Redirects     []string                `json:"redirect_uris"`
	AuthMethod    protocol.AuthMethod     `json:"token_endpoint_auth_method"`
	GrantTypes    []protocol.GrantType    `json:"grant_types"`
	ResponseTypes []protocol.ResponseType `json:"response_types"`
}

func (s *Server) register(w http.ResponseWriter, r *http.Request) {
	var c client
	if err := json.UnmarshalRead(http.MaxBytesReader(w, r.Body, maxFormBytes), &c); err != nil || len(c.Name) > maxNameBytes {
		message := fmt.Sprintf("send a JSON object with redirect_uris, and a client_name of at most %d bytes", maxNameBytes)
		api.Send(w, http.StatusBadRequest, protocolError{"invalid_client_metadata", message})
		return
	}
	if len(c.Redirects) == 0 || len(c.Redirects) > maxRedirects || slices.ContainsFunc(c.Redirects, unsafeRedirect) {
		message := fmt.Sprintf(
			"give 1 to %d redirect_uris, each https, http on loopback, or an app's own scheme, and without a fragment",
			maxRedirects,
		)
		api.Send(w, http.StatusBadRequest, protocolError{"invalid_redirect_uri", message})
		return
	}
	c.Instance = rand.Text()
	id, err := s.Authority.Seal(clientPurpose, c)
	if err != nil {
		s.API.Fail(w, r, err)
		return
	}
	id = strings.TrimPrefix(id, secrets.SealedPrefix) // it is no secret, and must not be taken for one
	api.Send(
		w,
		http.StatusCreated,
		registration{
			ID:            id,
			Name:          c.Name,
			Redirects:     c.Redirects,
			AuthMethod:    c.AuthMethod(),
			GrantTypes:    c.GrantTypes(),
			ResponseTypes: c.ResponseTypes(),
		},
	)
}

// browserSchemes are those that a browser would act on itself, and not hand to an app.
var browserSchemes = []string{
	"", "about", "blob", "data", "file", "filesystem", "ftp", "javascript", "vbscript", "view-source", "ws", "wss",
}

func unsafeRedirect(address string) bool {
	parsed, err := url.Parse(address)
	if err != nil || len(address) > maxRedirectBytes || parsed.User != nil || strings.Contains(address, "#") ||
		slices.Contains(browserSchemes, parsed.Scheme) {
		return true
	}
	_, loopback := op.HTTPLoopbackOrLocalhost(address)
	return parsed.Scheme == "http" && !loopback || parsed.Scheme == "https" && parsed.Host == ""
}

func (s *Server) client(id string) (*client, error) {
	c := &client{id: id}
	if !s.Authority.Unseal(clientPurpose, secrets.SealedPrefix+id, c) {
		return nil, protocol.ErrInvalidClient().WithDescription("this client is not registered here; register it at %s", registerPath)
	}
	return c, nil
}

// These make client an op.Client: a public, native one that uses the code flow.

func (c *client) GetID() string                      { return c.id }
func (c *client) RedirectURIs() []string             { return c.Redirects }
func (*client) ApplicationType() op.ApplicationType  { return op.ApplicationTypeNative }
func (*client) AuthMethod() protocol.AuthMethod      { return protocol.AuthMethodNone }
func (*client) AccessTokenType() op.AccessTokenType  { return op.AccessTokenTypeJWT }
func (*client) IsScopeAllowed(string) bool           { return true } // the person chooses
func (*client) PostLogoutRedirectURIs() []string     { return nil }
func (*client) LoginURL(string) string               { return "" }
func (*client) IDTokenLifetime() time.Duration       { return 0 }
func (*client) ClockSkew() time.Duration             { return 0 }
func (*client) DevMode() bool                        { return false }
func (*client) IDTokenUserinfoClaimsAssertion() bool { return false }

func (*client) ResponseTypes() []protocol.ResponseType {
	return []protocol.ResponseType{protocol.ResponseTypeCode}
}

func (*client) GrantTypes() []protocol.GrantType {
	return []protocol.GrantType{protocol.GrantTypeCode, protocol.GrantTypeRefreshToken}
}

func (*client) RestrictAdditionalIdTokenScopes() func([]string) []string     { return slices.Clone } //nolint:revive // the library's spelling
func (*client) RestrictAdditionalAccessTokenScopes() func([]string) []string { return slices.Clone }
