package dashboard

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
)

func ask(method, path, etag string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(method, path, nil)
	r.Header.Set("If-None-Match", etag)
	Handler().ServeHTTP(w, r)
	return w
}

func TestEveryFileIsServedUnderThePolicy(t *testing.T) {
	// What the policy would block is caught here too, on paths that no browser test takes.
	forbidden := regexp.MustCompile(`innerHTML|outerHTML|insertAdjacentHTML|document\.write|\beval\(|<style|\sstyle=|\son[a-z]+="|https?://[^"]*`)
	files, err := fs.ReadDir(static, "static")
	if err != nil || len(files) == 0 {
		t.Fatal(files, err)
	}
	for _, file := range files {
		got := ask(http.MethodGet, "/"+file.Name(), "")
		if got.Code != http.StatusOK || got.Header().Get("Content-Type") == "" || got.Header().Get("Content-Security-Policy") != policy {
			t.Errorf("%s: %d, %v", file.Name(), got.Code, got.Header())
		}
		for _, found := range forbidden.FindAllString(got.Body.String(), -1) {
			if found != "http://www.w3.org/2000/svg" {
				t.Errorf("%s has %q", file.Name(), found)
			}
		}
	}
}

func TestStatuses(t *testing.T) {
	page := ask(http.MethodGet, "/", "")
	if !strings.Contains(page.Body.String(), "<title>napctl</title>") {
		t.Errorf("/ is not the page: %s", page.Body)
	}
	etag := page.Header().Get("ETag")
	for _, c := range []struct {
		method, path, etag string
		want               int
	}{
		{http.MethodGet, "/", etag, http.StatusNotModified},
		{http.MethodGet, "/main.js", etag, http.StatusOK},
		{http.MethodHead, "/", "", http.StatusOK},
		{http.MethodPost, "/", "", http.StatusMethodNotAllowed},
		{http.MethodGet, "/nothing.js", "", http.StatusNotFound},
		{http.MethodGet, "/.", "", http.StatusNotFound},
		{http.MethodGet, "/../dashboard.go", "", http.StatusNotFound},
	} {
		if got := ask(c.method, c.path, c.etag).Code; got != c.want {
			t.Errorf("%s %s: got %d, want %d", c.method, c.path, got, c.want)
		}
	}
}
