package api

import (
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestATimeOutIsNotCalledARefusal(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "socket")
	client := Client{Socket: socket}
	if _, err := client.Cluster(); err == nil || !strings.Contains(err.Error(), "Connection refused") {
		t.Errorf("with no daemon the error is %v", err)
	}

	silent, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	client.Deadline = time.Now().Add(50 * time.Millisecond)
	_, err = client.Cluster()
	if err == nil || !strings.Contains(err.Error(), "Connection timed out") || strings.Contains(err.Error(), "refused") {
		t.Errorf("with a daemon that does not answer the error is %v", err)
	}
}
