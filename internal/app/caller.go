package app

import (
	"strings"
	"time"
)

// Caller is whoever sent a request to the daemon.
type Caller struct {
	// Session is the id of the session that a delegation token is for. Whether it
	// is still active is for each call to find out.
	Session string
}

// AuthError is why a caller is not known. Code is missing_auth, invalid_auth or invalid_key.
type AuthError struct{ Code, Message string }

func (e *AuthError) Error() string { return e.Message }

// Authenticate returns the caller behind an Authorization header, or an *AuthError.
// REST and MCP both use it.
func (a *App) Authenticate(authorization string) (Caller, error) {
	if strings.TrimSpace(authorization) == "" {
		return Caller{}, &AuthError{"missing_auth", "send the header `Authorization: Bearer <token>`; `smctl delegate` gives a token"}
	}
	scheme, credential, _ := strings.Cut(authorization, " ")
	if credential = strings.TrimSpace(credential); !strings.EqualFold(scheme, "Bearer") || credential == "" {
		return Caller{}, &AuthError{"invalid_auth", "the Authorization header must be `Bearer <token>`"}
	}
	claims, err := a.Tokens.Verify(credential, time.Now())
	if err != nil {
		return Caller{}, &AuthError{"invalid_auth", err.Error()}
	}
	return Caller{Session: claims.Session}, nil
}
