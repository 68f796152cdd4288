package broker

import (
	"errors"
	"fmt"
	"strings"

	"github.com/scopememory/scopememory/rules"
	"github.com/scopememory/scopememory/rules/secrets"
)

// A Secret is a credential's value, and where it goes. No way of printing or encoding it shows the value.
type Secret struct {
	// Credential is its name in the policy.
	Credential string
	// Exactly one of Header and Env is set.
	Header, Env string

	reveal func() string
}

// Reveal returns the text to inject.
func (s *Secret) Reveal() string { return s.reveal() }

func checkFits(value string, inject rules.Injection) error {
	switch {
	case len(value) < secrets.MinValueBytes:
		return fmt.Errorf("its value has fewer than %d bytes, too few to be scrubbed from replies", secrets.MinValueBytes)
	case strings.Contains(value, "\x00"), inject.Header != "" && strings.ContainsAny(value, "\r\n"):
		return errors.New("its value holds a line break or a NUL, which cannot be injected there")
	}
	return nil
}
