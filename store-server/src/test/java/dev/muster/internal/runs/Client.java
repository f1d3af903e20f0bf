package dev.muster.internal.runs;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.limits.Refusal;
import dev.muster.internal.limits.RefusedException;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import java.nio.charset.StandardCharsets;
import java.util.ArrayDeque;
import java.util.List;

/** One connection to a {@link Rig}'s store. */
final class Client implements Link {
    final Integer pid;
    boolean fenced;
    Refusal refusal;

    private final Store store;
    private final Session session;
    private final ArrayDeque<Reply> replies = new ArrayDeque<>();

    Client(Store store, Session.Origin origin, Integer pid) {
        this.store = store;
        this.pid = pid;
        this.session = store.connect(this, origin);
        if (pid != null) {
            call(new Request.Ping(pid));
        }
    }

    /** Returns the reply, or null if none has come. */
    Reply call(Request request) {
        store.handle(session, request);
        return reply();
    }

    Reply reply() {
        return replies.poll();
    }

    Client counted() {
        add("init/", 1);
        return this;
    }

    void set(String key, String value) {
        call(new Request.Set(key, Blob.of(value)));
    }

    long add(String key, long amount) {
        return ((Reply.Count) call(new Request.Add(key, amount))).value();
    }

    boolean has(String key) {
        return call(new Request.Check(List.of(key))) == Reply.Status.READY;
    }

    /** Returns whether the wait was answered at once. */
    boolean await(String... keys) {
        return call(new Request.Wait(List.of(keys))) == Reply.Status.READY;
    }

    boolean woke() {
        return reply() == Reply.Status.READY;
    }

    String get(String key) {
        return new String(((Reply.Value) call(new Request.Get(key))).value().toByteArray(), StandardCharsets.UTF_8);
    }

    void expect(String key, String value) {
        assertThat(await(key)).as("%s is there", key).isTrue();
        assertThat(get(key)).isEqualTo(value);
    }

    void close() {
        store.disconnect(session);
    }

    @Override
    public void send(Reply reply) {
        replies.add(reply);
    }

    @Override
    public void fence() {
        fenced = true;
    }

    @Override
    public void refuse(RefusedException why) {
        refusal = why.reason();
    }

    @Override
    public String serverAddress() {
        return "10.0.0.1";
    }

    @Override
    public int serverPort() {
        return 29500;
    }
}
