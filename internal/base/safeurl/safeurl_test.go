package safeurl

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
)

func parse(t *testing.T, address string) *url.URL {
	parsed, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestCheck(t *testing.T) {
	t.Setenv(AllowVariable, "Qdrant:6334, wiki.test ,web.test:80,")
	direct := func(*http.Request) (*url.URL, error) { return nil, nil }
	for address, want := range map[string]bool{
		"https://a.test": true, "bolt+s://a.test": true, "http://127.0.0.1:7420": true, "http://[::1]/": true, "bolt://localhost:7687": true,
		"http://qdrant:6334": true, "http://wiki.test:81": true, "http://web.test": true,
		"http://a.test": false, "bolt://10.0.0.1": false, "http://127.0.0.1.a.test": false, "http://localhost.a.test": false, "": false,
		"http://qdrant:6333": false, "http://a.wiki.test": false, "http://wiki.test:hidden@a.test/hidden?hidden": false,
	} {
		err := check(parse(t, address), direct)
		if (err == nil) != want || err != nil && strings.Contains(err.Error(), "hidden") {
			t.Errorf("%q: want %t, got %v", address, want, err)
		}
	}
}

func TestAProxyMustBeAllowedToo(t *testing.T) {
	proxy := http.ProxyURL(parse(t, "http://proxy.test:3128"))
	for allowed, want := range map[string]bool{"wiki.test": false, "proxy.test": false, "wiki.test,proxy.test:3128": true} {
		t.Setenv(AllowVariable, allowed)
		if err := check(parse(t, "http://wiki.test"), proxy); (err == nil) != want {
			t.Errorf("%q: want %t, got %v", allowed, want, err)
		}
	}
}

// redirecting answers every request itself, so that no test reaches the network.
type redirecting struct{ asked []string }

func (r *redirecting) RoundTrip(request *http.Request) (*http.Response, error) {
	r.asked = append(r.asked, request.URL.String())
	reply := httptest.NewRecorder()
	http.Redirect(reply, request, "http://a.test/token", http.StatusTemporaryRedirect)
	return reply.Result(), nil
}

func TestTransportStopsARedirectToPlainHTTP(t *testing.T) {
	server := &redirecting{}
	response, err := (&http.Client{Transport: Transport{Next: server}}).Get("https://a.test/token")
	if err == nil {
		response.Body.Close()
	}
	if len(server.asked) != 1 || err == nil || !strings.Contains(err.Error(), AllowVariable) {
		t.Errorf("asked %v, with %v", server.asked, err)
	}
}
