//! The words that say what a number is, in the main languages.

use std::{ops::Range, sync::LazyLock};

use aho_corasick::AhoCorasick;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    /// Names a code of any kind.
    Code,
    /// Names a code that can only be a one-time one.
    OneTimeCode,
    /// Names a code if that is all digits.
    Password,
    /// What a one-time code is for.
    Purpose,
    Enter,
    Is,
    Or,
    /// May stand between a label and its number.
    Filler,
    /// What a code may be for, and what has a number of its own.
    Thing,
    /// Always names some other number.
    OtherNumber,
    /// Sales, bookings and parcels, which have codes of their own.
    OtherTopic,
    /// The number beside it is where a code went.
    Sent,
    /// Its clause gives no code to type.
    Denial,
}

/// In lower case, with commas between. A `*` lets the word go on at that end. Scripts without spaces
/// need none. Where words overlap, the first and then the longest counts. `\0` is an amount.
const WORDS: [(Meaning, &str); 13] = [
    (
        Meaning::Code,
        "*code,codes,codigo,código,codi,codice,cod,codul,*kod,kodu*,kodi,*kode,*koden,*kód,kódja,kodas,\
         kods,*koodi*,kood,pin,token,clave,chave,mã,ma xac,ma so,msimbo,nambari,код*,*κωδικ*,*رمز*,کد,\
         كود,الكود,کوڈ,*קוד,कोड,কোড,குறியீடு,కోడ్,ಕೋಡ್,കോഡ്,કોડ,ਕੋਡ,รหัส,コード,코드,代码,代碼,码,碼,\
         კოდი,կոդ*,ኮድ,kod to,confirmation code,bestätigungscode,code de confirmation,\
         código de confirmación,código de confirmação,codice di conferma",
    ),
    (
        Meaning::OneTimeCode,
        "otp,totp,2fa,mfa,tan,mtan,smstan,passcode,one-time pass*,one time pass*,einmalpass*,\
         verification number,verification key,security key,ओटीपी,ওটিপি,验证码,驗證碼,校验码,动态码,動態碼,\
         认证码,認證碼,确认码,確認碼,安全码,認証番号,確認番号,認証キー,ワンタイムパスワード,인증번호,인증 번호,\
         승인번호,رمز پویا",
    ),
    (
        Meaning::Password,
        "password,*passwort,*kennwort,mot de passe,contraseña,senha,*wachtwoord,hasło,haslo,heslo,\
         parol,parola,jelszó,*lösenord,şifre*,sifre*,парол*,sandi,mật khẩu,كلمة المرور,كلمة السر,*סיסמ*,\
         पासवर्ड,密码,密碼,口令,パスワード,暗証番号,비밀번호",
    ),
    (
        Meaning::Purpose,
        "verif*,vérif*,verifi*,authenti*,autenti*,authori*,autori*,confirm,confirmation,confirmar,\
         confirmer,confirmación,confirmação,conferma*,validat*,valider,validar,log in,login,log-in,\
         log on,logon,logging in,sign in,sign-in,signin,signing in,security,one-time,one time,\
         single-use,two-factor,2-step,access,bestätig*,anmeld*,sicherheits*,connexion,connecter,\
         sécurité,iniciar sesión,acceso,acesso,accesso,seguridad,segurança,sicurezza,bevestig*,inlog*,\
         weryfik*,weryfikacyjny to,logowani*,logowania to,jednorazow*,jednorazowy to,\
         autoryzac*,autoryzacyjny to,ověř*,doğrula*,dogrula*,giriş,onay*,bekräft*,bekræft*,\
         bekreft*,vahvist*,masuk,xác minh,xác thực,xac thuc,đăng nhập,uthibitisho,подтвер*,підтвер*,\
         вход*,вхід,провер*,авториз*,одноразов*,επαλήθευσ*,επιβεβαίωσ*,*تحقق,*تفعيل,*تأكيد,تایید,تأیید,\
         ورود,*אימות,सत्यापन,যাচাই*,ยืนยัน,验证,驗證,登录,登入,認証,ログイン,인증,로그인",
    ),
    (
        Meaning::Enter,
        "use,enter,type,input,with,verwende*,nutze*,gib,geben sie,utilise*,saisi*,entre*,usa,utiliza,\
         ingresa,introduce,digite,insira,inserisci,gebruik,voer,wpisz,użyj,zadejte,använd,ange,brug,\
         bruk,gunakan,masukkan,nhập,dùng,введи*,введіть,использу*,استخدم,أدخل,输入,輸入,使用",
    ),
    (
        Meaning::Is,
        "is,it's,as,ist,lautet,als,est,comme,es,como,é,è,e',come,jest,je,este,är,er,on,adalah,ialah,ay,ni,là,\
         la,ваш,это,είναι,هو,است,הוא,आपका,আপনার,คือ,为,為,是,は,が,는,은",
    ),
    (Meaning::Or, "or,and,oder,und,ou,et,o,y,и,oppure,of,lub,veya,или,або,أو,或,または,또는"),
    (
        Meaning::Filler,
        "no,nr,n,º,number,nummer,numéro,número,numero,le,el,in,номер,号,號,番号,번호,sms,below,anda,kamu,dvs,σας,\
         شما,الخاص بك,שלך,ของคุณ,của bạn,cua ban,sent you,to send,booking.com",
    ),
    (
        Meaning::Thing,
        "phone,mobile,order,account,acct,a/c,card,invoice,transaction,txn,payment,purchase,ticket,\
         bestellung,auftrag,konto,karte,commande,compte,carte,facture,pedido,cuenta,conta,tarjeta,\
         cartão,ordine,carta,bestelling,zamówieni*,operacj*,sipariş,pesanan,заказ*,карт*,счет*,счёт*,\
         订单,訂單,账户,账号,注文,주문,طلب,حساب,بطاقة",
    ),
    (
        Meaning::OtherNumber,
        "ref,reference,referenz,référence,referencia,id,case,ending,ending with,ends,ends with,call,\
         tel,contact,hotline,text,sms to,stop to,help to,sent to,box,suite,copyright,\
         amount,balance,total,kundennummer,betrag,montant,importe,valor,saldo,kwota,сумм*,баланс,тел,\
         尾号,尾號,四位,四碼,编号,編號,电话,電話,客服,热线,金额,余额,문의,อ้างอิง,*مبلغ,\
         zip code,zipcode,postcode,post code,postal code,code postal,código postal,pin code of,\
         area code,country code,sort code,swift code,error code,status code,exit code,barcode,qr code,\
         unicode,decode,encode,confirmation number,tracking code,reference code,ref code,booking code,referral code,invite code,\
         product code,door code,fehlercode,code d'erreur,código de error,código de erro,\
         código de rastre*,код ошибки,取件码,号码,號碼,错误码,รหัสอ้างอิง",
    ),
    (
        Meaning::OtherTopic,
        "promo*,coupon*,voucher*,discount*,sale,at checkout,\0 off,gutschein*,rabatt*,réduction,descuento,\
         cupón,cupom,desconto,sconto,korting*,indirim*,diskon,промокод*,скидк*,*خصم,تخفیف*,优惠,優惠,クーポン,쿠폰,\
         gift card,booking,reservation,flight,parcel,package,tracking,locker,pickup,pick-up,courier,\
         wifi,wi-fi,buchung*,reservierung*,paket*,sendung*,abhol*,réservation,colis,suivi,reserva,\
         paquete,seguimiento,encomenda,rastre*,prenotazione,pacco,pakket*,paczk*,kargo*,посылк*,\
         бронирован*,快递,快遞,包裹,取件,予約,荷物,택배,예약",
    ),
    (
        Meaning::Sent,
        "send,sent,sending,texted,emailed,*gesendet,*geschickt,senden,envoy*,enviad*,enviamos,enviar*,\
         inviat*,verzonden,gestuurd,wysła*,gönder*,dikirim*,отправ*,высла*,надісла*,发送至,发送到,發送至,\
         numaralı,までお電話,送信先,إرسال,أرسلنا",
    ),
    (
        Meaning::Denial,
        "old,previous,no longer,has expired,is invalid,incorrect,wrong,was used,been used,cost,costs,\
         price,alter,abgelaufen,ungültig,falsch,kostet,preis,ancien,a expiré,coûte,prix,anterior,\
         ha caducado,expirou,incorrecto,incorreto,cuesta,custa,precio,preço,scaduto,errato,prezzo,\
         старый,истек,истёк,неверн*,стоит,цена,已过期,已失效,价格,間違,만료되었",
    ),
];

static LIST: LazyLock<Vec<(Meaning, &str)>> = LazyLock::new(|| {
    let each =
        |(meaning, words): (_, &'static str)| words.split(',').map(move |one| (meaning, one));
    WORDS.into_iter().flat_map(each).collect()
});
static SEARCH: LazyLock<AhoCorasick> = LazyLock::new(|| {
    AhoCorasick::new(LIST.iter().map(|(_, word)| word.trim_matches('*'))).expect("a short list")
});

pub struct Word {
    pub place: Range<usize>,
    pub meaning: Meaning,
}

/// A letter of a script that puts spaces between its words.
pub fn is_spaced_letter(c: char) -> bool {
    c.is_alphabetic() && (c < '\u{e00}' || ('\u{1e00}'..'\u{2000}').contains(&c))
}

/// In their order in the text, and never overlapping.
pub fn words(text: &str) -> Vec<Word> {
    let lower = |c: char| c.to_lowercase().next().filter(|low| low.len_utf8() == c.len_utf8());
    let text: String = text.chars().map(|c| lower(c).unwrap_or(c)).collect();
    let mut words: Vec<_> = (SEARCH.find_overlapping_iter(&text))
        .filter_map(|found| {
            let ((meaning, word), place) = (LIST[found.pattern()], found.range());
            let cuts_start = word.starts_with(is_spaced_letter)
                && text[..place.start].ends_with(is_spaced_letter);
            let cuts_end =
                word.ends_with(is_spaced_letter) && text[place.end..].starts_with(is_spaced_letter);
            (!cuts_start && !cuts_end).then_some(Word { place, meaning })
        })
        .collect();
    words.sort_by_key(|word| (word.place.start, usize::MAX - word.place.end));
    words.dedup_by(|later, kept| later.place.start < kept.place.end);
    // A word that goes on takes in the rest of its letters.
    let mut next = text.len();
    for Word { place, .. } in words.iter_mut().rev() {
        let rest = &text[place.end..next];
        if text[..place.end].ends_with(is_spaced_letter) {
            place.end += rest.len() - rest.trim_start_matches(is_spaced_letter).len();
        }
        next = place.start;
    }
    words
}
