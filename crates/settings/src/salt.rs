//! A hash mask's salt is a secret, and it is part of a setting's key, as in
//! `column.mask.hash.SHA-256.with.salt.SALT`.

/// The key without its salt. Every key that goes into a message must pass through here.
pub fn redacted(key: &str) -> &str {
    key.to_ascii_lowercase().find("salt").and_then(|at| key.get(..at + "salt".len())).unwrap_or(key)
}

pub fn is_in(key: &str) -> bool {
    redacted(key).len() < key.len()
}

/// The key in lower case, except for its salt.
pub fn lowercase_except_salt(key: &str) -> String {
    const MARK: &str = ".with.salt.";
    let parts =
        key.to_ascii_lowercase().find(MARK).and_then(|at| key.split_at_checked(at + MARK.len()));
    let (head, salt) = parts.unwrap_or((key, ""));
    head.to_lowercase() + salt
}
