package authority

import (
	"encoding/base64"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/scopememory/scopememory/rules/secrets"
)

// Seal returns a value as text for a URL or a cookie, which only this repository's
// daemons can read or make. Its prefix lets the secret scan and the scrubber know it.
func (a *Authority) Seal(purpose string, value any) (string, error) {
	plain, err := json.Marshal(value)
	return secrets.SealedPrefix + base64.RawURLEncoding.EncodeToString(a.Keys.Encrypt(a.sealPurpose(purpose), plain)), err
}

// Unseal reads what Seal made for the same purpose, and reports whether it could.
func (a *Authority) Unseal(purpose, text string, value any) bool {
	encoded, hasPrefix := strings.CutPrefix(text, secrets.SealedPrefix)
	sealed, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || !hasPrefix {
		return false
	}
	plain, err := a.Keys.Decrypt(a.sealPurpose(purpose), sealed)
	return err == nil && json.Unmarshal(plain, value) == nil
}

// sealPurpose changes with each recovery, since a lost record may have spent a link or ended a sign-in.
func (a *Authority) sealPurpose(purpose string) string {
	if last := a.lastRecovery.Load(); last > 0 {
		return purpose + " after record " + strconv.FormatUint(last, 10)
	}
	return purpose
}
