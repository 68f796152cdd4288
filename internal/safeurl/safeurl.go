// Package safeurl says where a secret may be sent.
package safeurl

import (
	"net"
	"net/url"
)

// Private reports whether the network cannot read what is sent to an address: it is https,
// or http to a loopback IP address. The name localhost does not count, since a resolver decides it.
func Private(address *url.URL) bool {
	return address.Scheme == "https" || address.Scheme == "http" && net.ParseIP(address.Hostname()).IsLoopback()
}
