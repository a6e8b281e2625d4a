<?xml version="1.0" encoding="utf-8"?>
<service>
  <short>Purser</short>
  <description>The Purser batch system. Agents dial the head on 15100, and jobs on a node listen on the ports above it.</description>
  <port protocol="tcp" port="15100"/>
  <port protocol="tcp" port="15101-15999"/>
</service>
