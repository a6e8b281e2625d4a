package admin

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/config"
	"purser/core/model"
	"purser/core/platform/system"
)

// parseConfigFlags parses the arguments of pull and publish. It returns the configuration files, purser.toml first.
func parseConfigFlags(args []string) (files []string, asJSON bool, err error) {
	flags := console.Flags()
	etc := flags.String("etc", "", "")
	flags.BoolVar(&asJSON, "json", false, "")
	if _, err := console.Operands(flags, args); err != nil {
		return nil, false, err
	}
	files = config.HostFiles(*etc)
	if dir := filepath.Dir(files[0]); !system.IsDir(dir) {
		return nil, false, fmt.Errorf("%s is not a directory", dir)
	}
	return files, asJSON, nil
}

func runConfigPublish(c *console.Console, args []string) error {
	files, asJSON, err := parseConfigFlags(args)
	if err != nil {
		return err
	}
	etc := filepath.Dir(files[0])
	// A mistyped directory must not pass for the default policy.
	if !system.IsFile(files[0]) || !system.IsDir(config.HooksDir(etc)) {
		return fmt.Errorf("%s must have both purser.toml and a hooks directory; either may be empty", etc)
	}
	cfg, err := config.Load(files...)
	if err != nil {
		return err
	}
	hooks, err := config.ReadSharedHooks(config.HooksDir(etc))
	if err != nil {
		return err
	}
	policy := api.SitePolicy{Dialect: cfg.Dialect, Scheduler: cfg.Scheduler.Text(), Hooks: hooks.Hooks()}
	published, err := c.Client.PublishPolicy(policy)
	if err != nil {
		return err
	}
	err = printResult(c, published, asJSON, func() {
		if published.Changes == "" {
			c.Printf("Nothing has changed: the files match version %d, which is in force.\n", published.Version)
		} else {
			c.Printf("Published version %d: %s.\n", published.Version, console.Printable(published.Changes))
		}
	})
	return errors.Join(err, waitForHeadToRead(c.Client, etc, published.Version))
}

func runConfigPull(c *console.Console, args []string) error {
	files, asJSON, err := parseConfigFlags(args)
	if err != nil {
		return err
	}
	policy, err := c.Client.SitePolicy()
	if err != nil {
		return err
	}
	result, err := pullPolicy(files[0], &policy)
	if err != nil {
		if !asJSON {
			result.printFiles(c)
		}
		return err
	}
	err = printResult(c, result, asJSON, func() {
		result.printFiles(c)
		c.Printf("The files match version %d of the policy.\n", policy.Version)
	})
	return errors.Join(err, waitForHeadToRead(c.Client, filepath.Dir(files[0]), policy.Version))
}

// waitForHeadToRead polls until this host's head has seen that the files in etc match a version. Until then it would
// take a further edit for one of the files that it saw before. It returns at once if etc is not that head's directory.
func waitForHeadToRead(client *api.Client, etc string, version int64) error {
	deadline := time.Now().Add(time.Minute)
	for ; ; time.Sleep(pollInterval) {
		own, err := ownPolicyFiles(client, etc)
		if err != nil || own == nil {
			return err
		}
		if own.Version > version || own.Version == version && len(own.Problems()) == 0 {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("the head has not confirmed that its files match the policy; run purser doctor. %s",
				strings.Join(own.Problems(), ". "))
		}
	}
}

// ownPolicyFiles returns what this host's head says of its files. That is nil if etc is not that head's directory.
func ownPolicyFiles(client *api.Client, etc string) (*api.PolicyFiles, error) {
	cluster, err := client.Cluster()
	if err != nil {
		return nil, err
	}
	status, err := client.PolicyStatus()
	if err != nil {
		return nil, err
	}
	for _, files := range status.Heads {
		if model.SameHost(files.Head, cluster.Host) && isSamePath(files.Dir, etc) {
			return &files, nil
		}
	}
	return nil, nil
}

func isSamePath(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
