---@meta
-- The API of Purser's hooks, for lua-language-server. Open /etc/purser as a
-- workspace, or add this directory to workspace.library.
-- Times are seconds, and sizes are bytes.

---@alias purser.Value number|string|boolean|nil
---@alias purser.Resources table<string, purser.Value>

---@class purser.Job
---@field id string? nil until it is submitted
---@field name string
---@field owner string
---@field group string
---@field queue string
---@field account string?
---@field project string?
---@field qos string?
---@field priority number qsub -p; in the scheduler's hooks, its whole priority so far
---@field rerunnable boolean
---@field exclusive boolean
---@field interactive boolean
---@field state "queued"|"held"|"waiting"|"running"|"suspended"|"exiting"|"finished"
---@field holds string? letters from u, o and s, as qstat shows them
---@field held_by purser.HeldBy
---@field kept purser.Kept
---@field submit_host string
---@field work_dir string
---@field ncpus integer in all
---@field ngpus integer in all
---@field nodect integer the most nodes that it can lie on
---@field mem integer? in all
---@field walltime integer?
---@field chunks purser.Chunk[]
---@field resources purser.Resources as for -l, with the queue's defaults
---@field given table<string, boolean> whether the user gave a field or a resource
---@field tags table<string, string?> for accounting
---@field env table<string, string?>
---@field array_size integer?
---@field array_index integer?
---@field count integer 1 or, for an array, the members that have not started
---@field submitted integer?
---@field waited integer? since it first could have started
---@field started integer?
---@field ended integer?
---@field nodes string[]?
---@field cause string? how it ended, such as "exited", "stopped", "walltime" or "memory"
---@field exit_status integer? as qstat shows it
---@field used purser.Usage? of its last run, once it has ended
---@field node string? in a hook on a node, that node
---@field tmpdir string? in a hook on a node
local Job = {}

---Sets the hooks' own hold. Only in periodic.
---@param reason string
---@return boolean done, string? why_not
function Job:hold(reason) end

---Clears the hooks' own hold. Only in periodic.
---@return boolean done, string? why_not
function Job:release() end

---Moves it, by way of the admit hooks. Only in periodic.
---@param queue string
---@return boolean done, string? why_not
function Job:move(queue) end

---@class purser.Chunk
---@field count integer how many there are of it; the rest is for each
---@field ncpus integer
---@field ngpus integer
---@field mem integer?
---@field properties string[] and host names
---@field resources purser.Resources all that it asks for, such as mpiprocs and host; nil if nothing gave a value

---The reason for each hold on a job, under its owner.
---@class purser.HeldBy
---@field user string?
---@field operator string?
---@field hook string?
---@field restore string?
---@field server string? after failed starts
---@field dependency string?

---What a job keeps from others: all of each node that it has to itself.
---Until the job starts, this is the least that it would keep.
---@class purser.Kept
---@field ncpus integer
---@field ngpus integer
---@field mem integer

---@class purser.Usage
---@field walltime number
---@field earlier_walltime number of the runs that were requeued, together
---@field cput number
---@field mem integer
---@field vmem integer

---@class purser.Context
---@field user purser.User the job's owner
---@field action "submit"|"alter"|"move"|"reserve"|nil in admit
---@field old purser.Job? the job before an alteration or a move
---@field by string? who asks for it
---@field manager boolean whether that is a manager

---@class purser.User
---@field name string
---@field groups string[]
---@field queued integer jobs that have not started
---@field running integer
---@field queued_cores integer
---@field running_cores integer
---@field core_hours number recent use, as fair share counts it
local User = {}

---@param group string
---@return boolean
function User:in_group(group) end

---@class purser.Node
---@field name string
---@field ncpus integer
---@field ngpus integer
---@field mem integer?
---@field properties string[]
---@field resources purser.Resources periodic may set the site's own
---@field queue string?
---@field note string?
---@field offline boolean
---@field up boolean
---@field used_cores integer
---@field load number? nil, like the next four, if the node has not reported it
---@field mem_total integer?
---@field mem_available integer?
---@field swap_total integer?
---@field swap_free integer?
---@field drained string? in node_health, the reason that this handler gave last time
local Node = {}

---Whether it has a property, a name or a true boolean.
---@param label string
---@return boolean
function Node:has(label) end

---Only in node_health.
---@param path string
---@return purser.Disk? disk, string? why_not
function Node:disk(path) end

---@class purser.Disk
---@field total integer
---@field free integer
---@field inodes_free integer
---@field read_only boolean

---@class purser.Server
---@field name string
---@field queued integer
---@field running integer
---@field resources purser.Resources resources_available; periodic may set the server's
---@field assigned purser.Resources
---@field max purser.Resources
---@field default purser.Resources

---@class purser.Queue: purser.Server
---@field enabled boolean
---@field started boolean
---@field route boolean
---@field priority integer

---@class purser.Date
---@field year integer
---@field month integer
---@field day integer
---@field hour integer
---@field min integer
---@field sec integer
---@field weekday "Mon"|"Tue"|"Wed"|"Thu"|"Fri"|"Sat"|"Sun"
---@field text string such as 2030-01-15 08:00:00

---@class purser.Result
---@field ok boolean
---@field status integer
---@field timed_out boolean
---@field stdout string its first megabyte
---@field stderr string

---@class purser.Options
---@field on_error "refuse"|"skip"|nil
---@field every integer? seconds, for periodic and node_health

purser = { store = {}, json = {} }

---@param event "admit"
---@param handler fun(job: purser.Job, ctx: purser.Context)
---@param options purser.Options?
---@overload fun(event: "priority", handler: (fun(job: purser.Job, ctx: purser.Context): number?), options: purser.Options?)
---@overload fun(event: "node_filter", handler: (fun(job: purser.Job, node: purser.Node): boolean?, string?), options: purser.Options?)
---@overload fun(event: "node_score", handler: (fun(job: purser.Job, node: purser.Node): number?), options: purser.Options?)
---@overload fun(event: "before_run", handler: fun(job: purser.Job, nodes: purser.Node[]), options: purser.Options?)
---@overload fun(event: "job_end", handler: fun(job: purser.Job, ctx: purser.Context))
---@overload fun(event: "periodic", handler: fun(), options: purser.Options?)
---@overload fun(event: "node_health", handler: fun(node: purser.Node), options: purser.Options?)
---@overload fun(event: "job_setup", handler: fun(job: purser.Job, ctx: purser.Context), options: purser.Options?)
---@overload fun(event: "job_cleanup", handler: fun(job: purser.Job, ctx: purser.Context))
function purser.on(event, handler, options) end

---In admit, refuses the job; in node_filter, the node; in job_setup, has the job requeued.
---@param reason string
function purser.reject(reason) end

---In admit, sets the hooks' own hold.
---@param reason string
function purser.hold(reason) end

---In admit, adds a warning to the job.
---@param text string
function purser.warn(text) end

---In before_run.
---@param reason string
---@param seconds integer? 30
function purser.postpone(reason, seconds) end

---In node_health. The node comes back after a call that does not drain it.
---@param reason string
function purser.drain(reason) end

---In job_cleanup on a job's first node, adds lines to its standard output.
---@param text string
function purser.output(text) end

---Writes to the daemon's log, as print does.
---@param ... any
function purser.log(...) end

---@param name string
---@return purser.User
function purser.user(name) end

---@return purser.Server
function purser.server() end

---@param name string
---@return purser.Queue?
function purser.queue(name) end

---@return purser.Queue[]
function purser.queues() end

---@param name string
---@return purser.Node?
function purser.node(name) end

---@return purser.Node[]
function purser.nodes() end

---In periodic, goes through the jobs that have not finished.
---@param filter { owner: string?, queue: string?, state: string? }?
---@return fun(): purser.Job?
function purser.jobs(filter) end

---@return integer
function purser.now() end

---@param time integer? now
---@return purser.Date
function purser.date(time) end

---@param text string such as "2030-01-15 08:00", in the local zone
---@return integer
function purser.time(text) end

---@param text string such as "01:30:00" or "2h"
---@return integer
function purser.duration(text) end

---@param text string such as "4gb"
---@return integer
function purser.size(text) end

---@param seconds number
---@return string
function purser.format_duration(seconds) end

---@param bytes number
---@return string
function purser.format_size(bytes) end

---A file beside the hooks: a table for .json and .toml, and otherwise its text.
---@param name string
---@return any
function purser.data(name) end

---The lines of a text file beside the hooks, without blank ones and # comments.
---@param name string
---@return string[]
function purser.lines(name) end

---Runs a program, with no shell. Only in periodic, job_end and on nodes.
---In purser simulate it starts nothing, and gives the status 127.
---@param argv (string|number)[]
---@param options { timeout: number?, input: string? }? the timeout is 10 unless it is given
---@return purser.Result
function purser.run(argv, options) end

---@param key string
---@return purser.Value
function purser.store.get(key) end

---@param key string
---@param value purser.Value nil removes the key
function purser.store.set(key, value) end

---@param key string
---@param amount number
---@return number total
function purser.store.add(key, amount) end

---@param value any
---@return string
function purser.json.encode(value) end

---@param text string
---@return any value, string? why_not
function purser.json.decode(text) end
