# Read by "make rpm" and "make deb", from the directory in which they have staged the files.
name: purser
arch: ${ARCH}
version: ${VERSION}
version_schema: none
release: 1
section: science
maintainer: The Purser developers
description: |
  Batch system for compute clusters
  One binary is the head, the agent on each node, and qsub, qstat and the rest.
rpm:
  group: System Environment/Daemons
  buildhost: localhost
  scripts:
    posttrans: packaging/scripts/after-transaction
umask: 0o022
contents:
  - {src: purser, dst: /usr/bin/purser, file_info: {mode: 0o755}}
  - {src: links, dst: /usr/lib/purser, type: tree}
  - {src: man/*, dst: /usr/share/man/man1/}
  - {src: doc, dst: /usr/share/doc/purser, type: tree}
  - {src: notices, dst: /usr/share/doc/purser/copyright, packager: deb}
  - {dst: /usr/share/licenses/purser, type: dir, packager: rpm}
  - {src: notices, dst: /usr/share/licenses/purser/THIRD-PARTY-NOTICES, type: license, packager: rpm}
  - {src: packaging/systemd/*, dst: /usr/lib/systemd/system/}
  - {src: packaging/tmpfiles.conf, dst: /usr/lib/tmpfiles.d/purser.conf}
  - {src: packaging/purser.cil, dst: /usr/share/selinux/packages/purser.cil}
  - {src: packaging/firewalld.xml, dst: /usr/lib/firewalld/services/purser.xml}
  - {src: packaging/completion.bash, dst: /usr/share/bash-completion/completions/purser}
  - {dst: /etc/purser, type: dir}
  - {dst: /etc/purser/hooks, type: dir}
  - {src: etc/purser.toml, dst: /etc/purser/purser.toml, type: config|noreplace}
  - {src: etc/hooks/README, dst: /etc/purser/hooks/README, type: config|noreplace}
  - {src: etc/policies, dst: /etc/purser/policies, type: tree}
  - {src: etc/types, dst: /etc/purser/types, type: tree}
scripts:
  postinstall: packaging/scripts/after-install
  preremove: packaging/scripts/before-removal
