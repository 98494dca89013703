"""Operations that span the database, storage and jobs, such as deletion and erasure."""
