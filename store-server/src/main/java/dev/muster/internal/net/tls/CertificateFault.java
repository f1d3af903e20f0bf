package dev.muster.internal.net.tls;

import java.security.cert.CertificateException;
import java.security.cert.CertificateExpiredException;
import java.security.cert.CertificateNotYetValidException;
import org.jspecify.annotations.Nullable;

/** Says in plain words why the JDK turned a certificate down. Most causes it tells apart only in its messages. */
public final class CertificateFault {
    private CertificateFault() {}

    /**
     * The rest of a sentence that starts with "the certificate", or null if the failure is not about one.
     *
     * @param trusted whose signature it needed
     */
    public static @Nullable String of(Throwable failure, String trusted) {
        String fault = null;
        for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
            String message = String.valueOf(cause.getMessage());
            if (cause instanceof CertificateExpiredException) {
                return "has expired" + message.replace("NotAfter:", ", on");
            } else if (cause instanceof CertificateNotYetValidException) {
                return "is not valid" + message.replace("NotBefore:", " before") + "; check the clocks";
            } else if (!(cause instanceof CertificateException)) {
                continue;
            } else if (message.startsWith("No subject alternative") || message.startsWith("No name matching")) {
                return "is for another host name or address";
            } else if (message.startsWith("Extended key usage")) {
                return "is not for " + (message.contains("client") ? "clients" : "servers")
                        + ", by its extended key usage";
            } else if (message.matches("(?s).*(path building failed|trust anchors|signature check failed).*")) {
                return "is not signed by " + trusted;
            }
            fault = "is not acceptable: " + message;
        }
        return fault;
    }
}
