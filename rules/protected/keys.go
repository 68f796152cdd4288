package protected

import (
	"errors"
	"strings"

	"golang.org/x/crypto/ssh"
)

// UnknownKey stands for the public half of a private key that only its passphrase would show.
const UnknownKey = "unknown"

// PublicKeyOf returns the public half of a private key's file in the form of authorized_keys, or [UnknownKey].
// It returns "" for a file with which smctl could not sign.
func PublicKeyOf(file string) string {
	if !IsPrivateKey(file) {
		return ""
	}
	var public ssh.PublicKey
	signer, err := ssh.ParsePrivateKey([]byte(headText(file, maxKeyBytes)))
	locked, isLocked := errors.AsType[*ssh.PassphraseMissingError](err)
	switch {
	case err == nil:
		public = signer.PublicKey()
	case !isLocked:
		return ""
	case locked.PublicKey == nil:
		return UnknownKey
	default:
		public = locked.PublicKey
	}
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(public)))
}
