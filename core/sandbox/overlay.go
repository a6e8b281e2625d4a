package sandbox

import (
	"cmp"
	"os"

	"github.com/BurntSushi/toml"

	"purser/core/config"
	"purser/core/model"
	"purser/core/platform/system"
)

// hostFile returns the path of a host's overlay, which holds its hostSettings.
func (s *sandbox) hostFile(name string) string { return s.path("hosts", name+".toml") }

// hostSettings is the part of the configuration that the sandbox decides. It is read after etc/purser.toml.
type hostSettings struct {
	Name     string             `toml:"name"`
	StateDir string             `toml:"state_dir"`
	Dialect  model.Dialect      `toml:"dialect,omitempty"`
	Server   config.Server      `toml:"server"`
	Web      config.WebListener `toml:"web"`
	Agent    struct {
		Cores          int64             `toml:"cores"`
		Memory         config.Size       `toml:"memory"`
		GPUs           int64             `toml:"gpus"`
		TmpDir         string            `toml:"tmp_dir"`
		StreamAddress  string            `toml:"stream_address"`
		JobPath        string            `toml:"job_path"`
		JobEnvironment map[string]string `toml:"job_environment"`
	} `toml:"agent"`
}

func (s *sandbox) writeHostFile(name string) error {
	host := hostSettings{
		Name:     name,
		StateDir: s.path("state", name),
		Dialect:  s.Dialect,
		Server:   config.Server{Listen: cmp.Or(s.Addresses[name], s.Addresses[headName])},
	}
	host.Web.Listen = s.WebAddresses[name]
	if s.isRehearsal() {
		host.Server.Address = "127.0.0.1"
	}
	host.Agent.Cores = model.WithDefault(8, s.Cores)
	host.Agent.Memory = config.Size(model.WithDefault(16<<30, s.Mem))
	host.Agent.GPUs = model.WithDefault(0, s.GPUs)
	host.Agent.JobPath = s.path("bin")
	host.Agent.TmpDir = s.path("tmp", name)
	host.Agent.StreamAddress = "127.0.0.1"
	host.Agent.JobEnvironment = map[string]string{"PURSER_SOCKET": s.socket(s.submitHost()), "PURSER_SANDBOX": s.Dir}
	text, err := toml.Marshal(host)
	if err != nil {
		return err
	}
	if err := system.MakeDir(host.Agent.TmpDir, 0o777|os.ModeSticky); err != nil {
		return err
	}
	return os.WriteFile(s.hostFile(name), text, 0o600)
}
