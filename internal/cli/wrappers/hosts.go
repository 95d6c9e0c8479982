package wrappers

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var (
	sshSyntax   = syntax{letters: "BbcDEeFIiJLlmOoPpQRSWw", stopsAtOperand: true}
	scpSyntax   = syntax{letters: "cDFiJloPSX", stopsAtOperand: true}
	rsyncSyntax = syntax{letters: "BefMT@", long: []string{
		"rsh", "rsync-path", "filter", "exclude", "include", "exclude-from", "include-from", "files-from", "chown", "chmod", "usermap", "groupmap",
		"out-format", "log-file", "log-file-format", "remote-option", "link-dest", "copy-dest", "compare-dest", "backup-dir", "address", "stop-at", "copy-as",
	}}
	// remotePath has a colon before any slash.
	remotePath = regexp.MustCompile(`^(?:[^/:]*@)?(\[[^\]/]+\]|[^/:@\[]+):`)
)

// SSHHosts returns the destination of ssh's arguments, and its jump hosts.
func SSHHosts(args []string) []string {
	options, operands := sshSyntax.parse(args)
	if len(operands) == 0 {
		return nil
	}
	// Options may follow the destination too.
	later, _ := sshSyntax.parse(operands[1:])
	return append(jumpHosts(slices.Concat(options, later)), hostOf(operands[0]))
}

// SCPHosts returns the remote ends of scp's arguments, and its jump hosts.
func SCPHosts(args []string) []string {
	options, operands := scpSyntax.parse(args)
	return append(jumpHosts(options), remoteEnds(operands)...)
}

// RsyncHosts returns the remote ends of rsync's arguments.
func RsyncHosts(args []string) []string {
	_, operands := rsyncSyntax.parse(args)
	return remoteEnds(operands)
}

func jumpHosts(options []option) (hosts []string) {
	for _, list := range valuesOf(options, "J") {
		for jump := range strings.SplitSeq(list, ",") {
			hosts = append(hosts, hostOf("ssh://"+strings.TrimPrefix(jump, "ssh://")))
		}
	}
	return hosts
}

func hostOf(destination string) string {
	if u, err := url.Parse(destination); err == nil && strings.Contains(destination, "://") {
		return u.Hostname()
	}
	return destination[strings.LastIndex(destination, "@")+1:]
}

func remoteEnds(operands []string) (hosts []string) {
	for _, operand := range operands {
		if strings.HasPrefix(operand, "scp://") || strings.HasPrefix(operand, "rsync://") {
			hosts = append(hosts, hostOf(operand))
		} else if match := remotePath.FindStringSubmatch(operand); match != nil {
			hosts = append(hosts, strings.Trim(match[1], "[]"))
		}
	}
	return hosts
}
