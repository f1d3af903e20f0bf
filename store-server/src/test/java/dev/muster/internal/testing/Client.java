package dev.muster.internal.testing;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.core.limits.Refusal;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import java.nio.charset.StandardCharsets;
import java.util.ArrayDeque;
import java.util.List;

/** One connection to a {@link Rig}'s store. */
public final class Client implements Driver.Listener {
    public Integer pid;
    public boolean fenced;
    public Refusal refusal;

    private final Driver driver;
    private final long id;
    private final ArrayDeque<Reply> replies = new ArrayDeque<>();

    public Client(Driver driver, String address, int port) {
        this.driver = driver;
        this.id = driver.connect(address, port, this);
    }

    /** As releases do from 2.2, with a pid from 2.5. */
    public Client greeted(Integer itsPid) {
        pid = itsPid;
        call(new Request.Validate());
        if (pid != null) {
            call(new Request.Ping(pid));
        }
        return this;
    }

    /** Returns the reply, or null if none has come. */
    public Reply call(Request request) {
        driver.send(id, request);
        return reply();
    }

    public Reply reply() {
        return replies.poll();
    }

    public Client counted() {
        add("init/", 1);
        return this;
    }

    public void set(String key, String value) {
        call(new Request.Set(key, Blob.of(value)));
    }

    public long add(String key, long amount) {
        return ((Reply.Count) call(new Request.Add(key, amount))).value();
    }

    public boolean has(String key) {
        return call(new Request.Check(List.of(key))) == Reply.Status.READY;
    }

    /** Returns whether the wait was answered at once. */
    public boolean await(String... keys) {
        return call(new Request.Wait(List.of(keys))) == Reply.Status.READY;
    }

    public boolean woke() {
        return reply() == Reply.Status.READY;
    }

    public String get(String key) {
        return new String(((Reply.Value) call(new Request.Get(key))).value().toByteArray(), StandardCharsets.UTF_8);
    }

    public void expect(String key, String value) {
        assertThat(await(key)).as("%s is there", key).isTrue();
        assertThat(get(key)).isEqualTo(value);
    }

    public void close() {
        driver.disconnect(id);
    }

    @Override
    public void replied(Reply reply) {
        replies.add(reply);
    }

    @Override
    public void closed(Refusal reason) {
        fenced = reason == null;
        refusal = reason;
    }
}
