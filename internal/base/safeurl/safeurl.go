// Package safeurl says where a secret may be sent. Every client that sends one asks [Check].
package safeurl

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
)

// AllowVariable names the operator's list of addresses that may get a secret without encryption.
// Its items are host:port, or a host for all its ports, with commas between them.
const AllowVariable = "SMCTL_ALLOW_PLAINTEXT"

var encryptedSchemes = []string{"https", "bolt+s", "bolt+ssc"}

// Check returns an error unless an address is encrypted, is on this machine, or is allowed by the operator.
// The same goes for any proxy on the way. The error holds no more of the address than its host and port.
func Check(address *url.URL) error { return check(address, http.ProxyFromEnvironment) }

func check(address *url.URL, proxyFor func(*http.Request) (*url.URL, error)) error {
	if slices.Contains(encryptedSchemes, address.Scheme) {
		return nil
	}
	if !isLocal(address.Hostname()) && !isAllowed(address) {
		return fmt.Errorf("a secret would travel unencrypted to %s; use TLS or, if you trust that network, add %[1]s to %s",
			address.Host, AllowVariable)
	}
	if address.Scheme != "http" {
		return nil
	}
	proxy, err := proxyFor(&http.Request{URL: address})
	if err != nil {
		return fmt.Errorf("the proxy for %s is malformed; correct HTTP_PROXY", address.Host)
	}
	if proxy != nil && !isLocal(proxy.Hostname()) && !isAllowed(proxy) {
		return fmt.Errorf("a secret for %s would pass unencrypted through the proxy %s; add %s to NO_PROXY, or the proxy to %s",
			address.Host, proxy.Host, address.Hostname(), AllowVariable)
	}
	return nil
}

// isLocal believes the name localhost only once the resolver confirms it.
func isLocal(host string) bool {
	addresses := []net.IP{net.ParseIP(host)}
	if host == "localhost" {
		addresses, _ = net.LookupIP(host) // a failure leaves none
	}
	isRemote := func(ip net.IP) bool { return !ip.IsLoopback() && !ip.IsUnspecified() }
	return len(addresses) > 0 && !slices.ContainsFunc(addresses, isRemote)
}

func isAllowed(address *url.URL) bool {
	names := []string{address.Host, address.Hostname()}
	if address.Scheme == "http" && address.Port() == "" {
		names = append(names, net.JoinHostPort(address.Hostname(), "80"))
	}
	for item := range strings.SplitSeq(strings.ToLower(os.Getenv(AllowVariable)), ",") {
		item = strings.TrimSpace(item)
		if item != "" && slices.ContainsFunc(names, func(name string) bool { return strings.ToLower(name) == item }) {
			return true
		}
	}
	return false
}

// Transport checks each request, for a client that is told its addresses by discovery or by redirects.
type Transport struct{ Next http.RoundTripper }

// RoundTrip implements [http.RoundTripper].
func (t Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := Check(request.URL); err != nil {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, err
	}
	return t.Next.RoundTrip(request)
}
