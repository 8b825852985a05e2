// The C API as functions of JavaScript. Each takes the C function's inputs, and gives an array of
// the code's name and the outputs, of which the message is the last. src/native.ts unpacks it.

#include <feedlog.h>
#include <napi.h>

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <type_traits>

namespace {

Napi::Value to_js(Napi::Env env, const char* text) {
    return text == nullptr ? env.Null() : Napi::String::New(env, text);
}

Napi::Value to_js(Napi::Env env, const feedlog_receipt* receipt) {
    if (receipt == nullptr) {
        return env.Null();
    }
    auto ids = Napi::Array::New(env, receipt->count);
    for (std::uint32_t index = 0; index < receipt->count; ++index) {
        ids.Set(index, receipt->ids[index]);
    }
    auto object = Napi::Object::New(env);
    object.Set("ids", ids);
    object.Set("duplicates", receipt->duplicates);
    object.Set("tip", receipt->tip);
    return object;
}

Napi::Value to_js(Napi::Env env, const feedlog_batch* batch) {
    if (batch == nullptr) {
        return env.Null();
    }
    auto texts = Napi::Array::New(env, batch->count);
    for (std::uint32_t index = 0; index < batch->count; ++index) {
        const feedlog_event& event = batch->events[index];
        texts.Set(index, Napi::String::New(env, event.json, event.size));
    }
    auto object = Napi::Object::New(env);
    object.Set("texts", texts);
    object.Set("position", batch->position);
    object.Set("gap", to_js(env, batch->gap));
    object.Set("rewound", to_js(env, batch->rewound));
    return object;
}

/// The JavaScript arguments that are yet to be taken.
struct Inputs {
    const Napi::CallbackInfo& info;
    std::size_t used = 0;

    Napi::Value next() { return info[used++]; }
};

/// Holds one argument of a C function during the call. This form is for numbers and handles, all of
/// which a double holds exactly.
template <class Parameter>
struct Argument {
    explicit Argument(Inputs& inputs)
        : value{static_cast<Parameter>(inputs.next().As<Napi::Number>().Int64Value())} {}
    Parameter get() const { return value; }
    void add_to(Napi::Array& /*outputs*/) const {}

    Parameter value;
};

template <>
struct Argument<const char*> {
    explicit Argument(Inputs& inputs) {
        if (const Napi::Value given = inputs.next(); !given.IsNull()) {
            text = given.As<Napi::String>().Utf8Value();
        }
    }
    const char* get() const { return text ? text->c_str() : nullptr; }
    void add_to(Napi::Array& /*outputs*/) const {}

    std::optional<std::string> text;
};

template <>
struct Argument<std::uint64_t*> {
    explicit Argument(Inputs& /*inputs*/) {}
    std::uint64_t* get() { return &value; }
    void add_to(Napi::Array& outputs) const { outputs.Set(outputs.Length(), value); }

    std::uint64_t value = 0;
};

/// An output that the library allocates.
template <class Block>
struct Argument<Block**> {
    explicit Argument(Inputs& /*inputs*/) {}
    Block** get() { return block.get(); }
    void add_to(Napi::Array& outputs) const {
        outputs.Set(outputs.Length(), to_js(outputs.Env(), *block));
    }

    std::shared_ptr<Block*> block{new Block* {}, [](Block** owned) {
                                      feedlog_free(*owned);
                                      delete owned;
                                  }};
};

template <class... Parameters>
class Call {
public:
    // Braces evaluate from left to right.
    Call(int (*function)(Parameters...), Inputs inputs)
        : function_{function}, arguments_{Argument<Parameters>{inputs}...} {}

    void run() {
        code_ = std::apply([&](auto&... each) { return function_(each.get()...); }, arguments_);
    }

    template <std::size_t index>
    const auto& argument() const {
        return std::get<index>(arguments_);
    }

    Napi::Value outputs(Napi::Env env) const {
        auto array = Napi::Array::New(env);
        array.Set(0U, feedlog_code_name(code_));
        std::apply([&](const auto&... each) { (each.add_to(array), ...); }, arguments_);
        return array;
    }

private:
    int (*function_)(Parameters...);
    std::tuple<Argument<Parameters>...> arguments_;
    int code_ = FEEDLOG_OK;
};

/// For a function that does not block.
template <auto function>
Napi::Value at_once(const Napi::CallbackInfo& info) {
    Call call{function, Inputs{info}};
    call.run();
    return call.outputs(info.Env());
}

template <class AnyCall>
class PoolWork final : public Napi::AsyncWorker {
public:
    using Sequel = std::function<void(const AnyCall&)>;

    /// Runs the call and then `sequel` in Node's thread pool, and gives a promise.
    static Napi::Value start(Napi::Env env, AnyCall call, Sequel sequel = [](const AnyCall&) {}) {
        const Napi::Promise::Deferred deferred{env};
        (new PoolWork{deferred, std::move(call), std::move(sequel)})->Queue(); // It deletes itself.
        return deferred.Promise();
    }

private:
    PoolWork(const Napi::Promise::Deferred& deferred, AnyCall call, Sequel sequel)
        : AsyncWorker{deferred.Env(), "feedlog"}, deferred_{deferred}, call_{std::move(call)},
          sequel_{std::move(sequel)} {}

    void Execute() override {
        call_.run();
        sequel_(call_);
    }
    void OnOK() override { deferred_.Resolve(call_.outputs(Env())); }

    Napi::Promise::Deferred deferred_;
    AnyCall call_;
    Sequel sequel_;
};

template <auto function>
Napi::Value in_pool(const Napi::CallbackInfo& info) {
    Call call{function, Inputs{info}};
    return PoolWork<decltype(call)>::start(info.Env(), std::move(call));
}

/// The logs that one JavaScript thread has open. They close when it ends, so that no claim is
/// renewed for ever.
class OpenLogs {
public:
    static Napi::Value open(const Napi::CallbackInfo& info) {
        Call call{feedlog_open, Inputs{info}};
        return PoolWork<decltype(call)>::start(
            info.Env(), std::move(call), [logs = of(info.Env())](const auto& opened) {
                const std::scoped_lock lock{logs->mutex_};
                logs->handles_.insert(opened.template argument<2>().value);
            });
    }

    static Napi::Value close(const Napi::CallbackInfo& info) {
        Call call{feedlog_close, Inputs{info}};
        return PoolWork<decltype(call)>::start(
            info.Env(), std::move(call), [logs = of(info.Env())](const auto& closed) {
                const std::scoped_lock lock{logs->mutex_};
                logs->handles_.erase(closed.template argument<0>().value);
            });
    }

    ~OpenLogs() {
        for (const feedlog_log log : handles_) {
            feedlog_close(log, nullptr);
        }
    }

private:
    /// A call that is under way keeps the object past the thread's end.
    static std::shared_ptr<OpenLogs> of(Napi::Env env) {
        using Shared = std::shared_ptr<OpenLogs>;
        if (env.GetInstanceData<Shared>() == nullptr) {
            env.SetInstanceData(new Shared{std::make_shared<OpenLogs>()});
        }
        return *env.GetInstanceData<Shared>();
    }

    std::mutex mutex_;
    std::set<feedlog_log> handles_;
};

/// A promise that one of the library's threads resolves. It keeps the event loop alive until then.
class Completion {
public:
    explicit Completion(Napi::Env env)
        : deferred_{env}, queue_{Napi::ThreadSafeFunction::New(
                              env, Napi::Function{}, "feedlog", 0, 1, [state = state_](Napi::Env) {
                                  const std::scoped_lock lock{state->mutex};
                                  state->is_finalized = true;
                              })} {}

    Napi::Promise promise() const { return deferred_.Promise(); }

    /// Resolves the promise with what `make` gives on the event loop, and deletes the completion.
    static void finish(void* context, std::function<Napi::Value(Napi::Env)> make) {
        const std::unique_ptr<Completion> self{static_cast<Completion*>(context)};
        // A worker thread may have ended since the call began, and taken its queue along.
        const std::scoped_lock lock{self->state_->mutex};
        if (!self->state_->is_finalized &&
            self->queue_.NonBlockingCall([deferred = self->deferred_,
                                          make = std::move(make)](Napi::Env env, Napi::Function) {
                deferred.Resolve(make(env));
            }) == napi_ok) {
            self->queue_.Release();
        }
    }

private:
    struct State {
        std::mutex mutex;
        bool is_finalized = false;
    };

    std::shared_ptr<State> state_ = std::make_shared<State>();
    Napi::Promise::Deferred deferred_;
    Napi::ThreadSafeFunction queue_;
};

template <class Block>
std::shared_ptr<Block> owned(Block* block) {
    return {block, feedlog_free};
}

void complete(void* context, int code, feedlog_receipt* receipt, char* conflict, char* message) {
    Completion::finish(context, [code, receipt = owned(receipt), conflict = owned(conflict),
                                 message = owned(message)](Napi::Env env) {
        auto array = Napi::Array::New(env, 4);
        array.Set(0U, feedlog_code_name(code));
        array.Set(1U, to_js(env, receipt.get()));
        array.Set(2U, to_js(env, conflict.get()));
        array.Set(3U, to_js(env, message.get()));
        return array;
    });
}

/// Gives a promise for a function with a callback. `start` calls it with a context and a message.
Napi::Value with_callback(Napi::Env env, const std::function<int(void*, char**)>& start) {
    auto* const completion = new Completion{env};
    const Napi::Promise promise = completion->promise();
    char* message = nullptr;
    if (const int code = start(completion, &message); code != FEEDLOG_OK) {
        complete(completion, code, nullptr, nullptr, message);
    }
    return promise;
}

Napi::Value append_async(const Napi::CallbackInfo& info) {
    Inputs inputs{info};
    const Argument<feedlog_log> log{inputs};
    const Argument<const char*> feed{inputs};
    const Argument<const char*> events{inputs};
    const Argument<std::size_t> size{inputs};
    const Argument<const char*> options{inputs};
    return with_callback(info.Env(), [&](void* context, char** message) {
        return feedlog_append_async(log.get(), feed.get(), events.get(), size.get(), options.get(),
                                    complete, context, message);
    });
}

Napi::Value notify(const Napi::CallbackInfo& info) {
    Inputs inputs{info};
    const Argument<feedlog_reader> reader{inputs};
    const auto ready = [](void* context) {
        complete(context, FEEDLOG_OK, nullptr, nullptr, nullptr);
    };
    return with_callback(info.Env(), [&](void* context, char** message) {
        return feedlog_notify(reader.get(), ready, context, message);
    });
}

Napi::Object define_functions(Napi::Env env, Napi::Object exports) {
    const auto define = [&](const char* name, auto function) {
        exports.Set(name, Napi::Function::New(env, function, name));
    };
    define("append_async", append_async);
    define("notify", notify);
    define("open", OpenLogs::open);
    define("close", OpenLogs::close);

    define("canceller_open", at_once<feedlog_canceller_open>);
    define("canceller_close", at_once<feedlog_canceller_close>);
    define("cancel", at_once<feedlog_cancel>);
    define("range_open", at_once<feedlog_range_open>);
    define("consumer_open", at_once<feedlog_consumer_open>);
    define("worker_open", at_once<feedlog_worker_open>);
    define("next", at_once<feedlog_next>);
    define("fail", at_once<feedlog_fail>);

    define("reader_close", in_pool<feedlog_reader_close>);
    define("append_with", in_pool<feedlog_append_with>);
    define("commit", in_pool<feedlog_commit>);
    define("cursor_load", in_pool<feedlog_cursor_load>);
    define("group", in_pool<feedlog_group>);
    define("schedule", in_pool<feedlog_schedule>);
    define("scheduled", in_pool<feedlog_scheduled>);
    define("cancel_scheduled", in_pool<feedlog_cancel_scheduled>);
    define("create", in_pool<feedlog_create>);
    define("patch_settings", in_pool<feedlog_patch_settings>);
    define("info", in_pool<feedlog_info>);
    define("feeds", in_pool<feedlog_feeds>);
    define("trim", in_pool<feedlog_trim>);
    define("erase", in_pool<feedlog_erase>);
    define("drop", in_pool<feedlog_drop>);
    define("backup", in_pool<feedlog_backup>);
    define("verify", in_pool<feedlog_verify>);
    return exports;
}

} // namespace

NODE_API_MODULE(feedlog, define_functions)
