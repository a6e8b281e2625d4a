package serving

import (
	"maps"
	"net/http"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"purser/core/config"
	"purser/core/model"
	"purser/core/platform/syncx"
)

const (
	// burstSeconds is how many seconds' worth of a user's requests may come at once.
	burstSeconds = 5
	// maxUserReads bounds the responses that one user can leave half read.
	maxUserReads = 64
	// maxUserWrites is how many of one user's writes are worked on at once.
	maxUserWrites = 32
	// sweepInterval is how often the limiter forgets idle users.
	sweepInterval = time.Minute
)

// ErrCanceled is the error for a request whose client went away, or whose head stopped leading, before it was done.
var ErrCanceled = model.Errorf(model.Unavailable, "the request was cut short")

// RequestClass says which resource a request keeps busy, and so which limit applies to it.
type RequestClass int

// Reading takes a core, Writing mostly waits for the disk, and Waiting takes nothing.
const (
	Reading RequestClass = iota
	Writing
	Waiting
)

// Request is a request that the limiter has admitted.
type Request struct {
	*http.Request
	// Content is the whole body.
	Content []byte
	// Writer is where the handler must write its response.
	Writer http.ResponseWriter
}

// Limiter keeps each user to a fair share of a daemon's connections, requests, memory and cores.
type Limiter struct {
	limits func() *config.Limits

	connections syncx.Quota
	requests    syncx.Quota
	reads       syncx.Quota
	bodyBytes   syncx.Quota
	// longResponses is a semaphore that all users share, so that their listings leave cores for submissions and starts.
	longResponses chan struct{}

	mu        sync.Mutex
	users     map[string]*userLimits
	lastSweep time.Time
}

// userLimits is what the limiter keeps for one user.
type userLimits struct {
	bucket *rate.Limiter
	// reads and writes are semaphores. A request is worked on only while it holds one, so a flood queues behind itself.
	reads, writes chan struct{}
	// active counts the requests under way. It rises only under the limiter's mutex.
	active atomic.Int64
}

// NewLimiter returns a limiter that follows the [limits] of the configuration, also when that is reloaded.
func NewLimiter(settings *config.Live) *Limiter {
	return newLimiter(func() *config.Limits { return &settings.Get().Limits })
}

func newLimiter(limits func() *config.Limits) *Limiter {
	return &Limiter{limits: limits, users: map[string]*userLimits{}, longResponses: make(chan struct{}, halfTheCores())}
}

func halfTheCores() int { return max(1, runtime.GOMAXPROCS(0)/2) }

// CheckRate counts one request against a user's rate. It is the only check for a request that is passed on.
func (l *Limiter) CheckRate(user string) error {
	own, err := l.begin(user)
	if err != nil {
		return err
	}
	own.end()
	return nil
}

// Charge counts an admitted request as several more. The user's next requests are refused until that is paid off.
func (l *Limiter) Charge(user string, requests int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	own := l.users[user]
	if own == nil {
		return
	}
	// A reservation may put the bucket in debt, but none may be larger than the bucket.
	burst := max(own.bucket.Burst(), 1)
	for ; requests > 0; requests -= burst {
		own.bucket.ReserveN(time.Now(), min(requests, burst))
	}
}

// Admit reads a request's body and runs handle when it is the user's turn. It returns the refusal if a limit is
// reached, and otherwise the error of handle.
func (l *Limiter) Admit(
	user string, class RequestClass, w http.ResponseWriter, r *http.Request, handle func(Request) error,
) error {
	own, err := l.begin(user)
	if err != nil {
		return err
	}
	defer own.end()
	releaseRequest, err := l.count(&l.requests, user, 1)
	if err != nil {
		return err
	}
	defer releaseRequest()
	content, releaseBody, err := l.readBody(user, w, r)
	if err != nil {
		return err
	}
	defer releaseBody()
	if class == Waiting {
		return handle(Request{r, content, w})
	}
	writer := &yieldingWriter{ResponseWriter: w, semaphore: own.writes, ctx: r.Context()}
	if class == Reading {
		releaseRead, granted := l.reads.Take(user, 1, maxUserReads)
		if !granted {
			return model.Errorf(model.Busy, "%s has reached the limit of %d queries in progress", user, maxUserReads)
		}
		defer releaseRead()
		writer.semaphore = own.reads
		writer.longResponses = l.longResponses
	}
	if err := writer.acquire(); err != nil {
		return err
	}
	defer writer.release()
	return handle(Request{r, content, writer})
}

// begin takes a token from a user's bucket. Unless it fails, the caller must call end on the result.
func (l *Limiter) begin(user string) (*userLimits, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if now.Sub(l.lastSweep) > sweepInterval {
		l.forgetIdleUsers(now)
	}
	perSecond := l.limits().Requests
	own := l.users[user]
	if own == nil {
		own = &userLimits{
			bucket: rate.NewLimiter(rate.Limit(perSecond), burstSeconds*perSecond),
			reads:  make(chan struct{}, halfTheCores()),
			writes: make(chan struct{}, maxUserWrites),
		}
		l.users[user] = own
	}
	if own.bucket.Limit() != rate.Limit(perSecond) {
		own.bucket.SetLimitAt(now, rate.Limit(perSecond))
		own.bucket.SetBurstAt(now, burstSeconds*perSecond)
	}
	if !own.bucket.AllowN(now, 1) {
		return nil, model.Errorf(model.Busy,
			"%s has exceeded the limit of %d requests a second (limits.requests_per_second)", user, perSecond)
	}
	own.active.Add(1)
	return own, nil
}

func (u *userLimits) end() { u.active.Add(-1) }

// forgetIdleUsers drops those who have no request under way and a full bucket, for whom a new entry is just the same.
func (l *Limiter) forgetIdleUsers(now time.Time) {
	l.lastSweep = now
	maps.DeleteFunc(l.users, func(_ string, u *userLimits) bool {
		return u.active.Load() == 0 && u.bucket.TokensAt(now) >= float64(u.bucket.Burst())
	})
}
