// Package identity proves who acts: people by their SSH keys, and the repository by its own key.
package identity

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
)

// SecretSize is the length of a repository's secret.
const SecretSize = 32

// Keys are a repository's private keys, which all derive from its one secret.
type Keys struct {
	secret []byte
	// Repository seals commits on main, signs checkpoints, and vouches for people
	// who were authenticated some other way than by SSH.
	Repository ed25519.PrivateKey
	// Digest keys the digests of arguments.
	Digest []byte
}

// NewSecret returns the secret of a new repository.
func NewSecret() []byte {
	secret := make([]byte, SecretSize)
	_, _ = rand.Read(secret) // it never fails
	return secret
}

// NewKeys derives a repository's keys.
func NewKeys(secret []byte) (*Keys, error) {
	if len(secret) != SecretSize {
		return nil, fmt.Errorf("the repository's secret has %d bytes, not %d", len(secret), SecretSize)
	}
	k := &Keys{secret: secret}
	k.Repository, k.Digest = ed25519.NewKeyFromSeed(k.Derive("repository")), k.Derive("digest")
	return k, nil
}

// Derive returns 32 secret bytes for one purpose. Each purpose's bytes say nothing about another's.
func (k *Keys) Derive(purpose string) []byte {
	mac := hmac.New(sha256.New, k.secret)
	mac.Write([]byte("scopememory/v1/" + purpose))
	return mac.Sum(nil)
}

// Public returns the public half of the repository's key.
func (k *Keys) Public() ed25519.PublicKey {
	public, _ := k.Repository.Public().(ed25519.PublicKey)
	return public
}

// Encrypt protects a value that is kept under a name.
func (k *Keys) Encrypt(name string, plain []byte) []byte {
	return k.aead().Seal(nil, nil, plain, []byte(name))
}

// Decrypt returns what Encrypt was given under the same name.
func (k *Keys) Decrypt(name string, sealed []byte) ([]byte, error) {
	return k.aead().Open(nil, nil, sealed, []byte(name))
}

func (k *Keys) aead() cipher.AEAD {
	block, _ := aes.NewCipher(k.Derive("encryption")) // the key's size is right, so neither call fails
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}
