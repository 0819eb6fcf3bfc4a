<catalog prefer="public" xmlns="urn:oasis:names:tc:entity:xmlns:xml:catalog">
  <uri name="https://w3id.org/fnirs-kr" uri="kr.owl"/>
  <uri name="https://w3id.org/fnirs-kr/0.1.0" uri="kr.owl"/>
</catalog>
