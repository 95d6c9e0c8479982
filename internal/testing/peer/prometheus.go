package peer

import (
	"net/http"
	"os/exec"
	"path/filepath"
	"testing"
)

// StartPrometheus runs a server that scrapes nothing until the test ends, and returns its URL.
func StartPrometheus(t testing.TB) string {
	t.Helper()
	program, dir, address := Program(t, "prometheus"), t.TempDir(), ReserveAddress(t)
	appendLine(t, filepath.Join(dir, "empty.yml"), "{}")
	start(t, exec.Command(program, "--config.file="+filepath.Join(dir, "empty.yml"), "--storage.tsdb.path="+dir, "--web.listen-address="+address), func() bool {
		return answersOK(http.DefaultClient, "http://"+address+"/-/ready")
	})
	return "http://" + address
}
