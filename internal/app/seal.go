package app

import (
	"encoding/base64"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/scopememory/scopememory/rules/secrets"
)

// Seal returns a value as text for a URL or a cookie, which only this repository's
// daemons can read or make. Its prefix lets the secret scan and the scrubber know it.
func (a *App) Seal(purpose string, value any) (string, error) {
	plain, err := json.Marshal(value)
	return secrets.SealedPrefix + base64.RawURLEncoding.EncodeToString(a.Keys.Encrypt(a.sealPurpose(purpose), plain)), err
}

// Unseal reads what Seal made for the same purpose, and reports whether it could.
func (a *App) Unseal(purpose, text string, value any) bool {
	encoded, hasPrefix := strings.CutPrefix(text, secrets.SealedPrefix)
	sealed, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || !hasPrefix {
		return false
	}
	plain, err := a.Keys.Decrypt(a.sealPurpose(purpose), sealed)
	return err == nil && json.Unmarshal(plain, value) == nil
}
